// Path matching for @-mentions and links. Does not import `vscode`, so that it can be unit-tested.
import * as path from "node:path";

const MAX_MATCHES = 8;
const MAX_MENTIONS = 20;

/** Globs for the paths that contain `query` in any letter case. They may match more, since globs have no escaping. */
export function buildSearchGlobs(query: string): string[] {
  const pattern = query
    .toLowerCase()
    .replace(/[[\]{}*,\\]/g, "?")
    .replace(/[a-z]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);
  return pattern ? [`**/*${pattern}*`, `**/*${pattern}*/**`] : ["**"];
}

/** The best `files` whose label contains `query`: open files, then names that start with it, then the shortest. */
export function rankFiles<File extends { label: string; uri: string }>(
  files: File[],
  query: string,
  openUris: Set<string>,
): File[] {
  const lowercaseQuery = query.toLowerCase();
  const getRank = ({ uri, label }: File) =>
    label.length -
    (openUris.has(uri) ? 2000 : 0) -
    (path.basename(label).toLowerCase().startsWith(lowercaseQuery) ? 1000 : 0);
  return [...new Map(files.map((file) => [file.uri, file])).values()]
    .filter(({ label }) => label.toLowerCase().includes(lowercaseQuery))
    .sort((left, right) => getRank(left) - getRank(right))
    .slice(0, MAX_MATCHES);
}

/** A path with spaces may start at any word of `precedingText`. Returns each possible path, longest first. */
export function listPathCandidates(precedingText: string, linkedPath: string): string[] {
  const prefixes = [...precedingText.matchAll(/(?<=^|[\s"'`([])\S/g)].map(({ index }) => precedingText.slice(index));
  return [...prefixes, ""].map((prefix) => prefix + linkedPath);
}

/** For each `@path` in `text`, the paths that it may mean: as typed, and without trailing punctuation. */
export function listMentions(text: string): string[][] {
  return [...text.matchAll(/(?<=^|[\s(，。：（])@([^\s，。：；？！）]+)/g)]
    .slice(0, MAX_MENTIONS)
    .map(([, name = ""]) => [...new Set([name, name.replace(/(?:'s|:\d+)?[.,;:?!)"'`]{0,5}$/, "")])]);
}

/** Parses the `L3:9` fragment of a selection's URI. */
export function parseLineRange(fragment: string): [first: number, last: number] | undefined {
  const match = /^L(\d+):(\d+)$/.exec(fragment);
  return match ? [Number(match[1]), Number(match[2])] : undefined;
}

// Opens the file that a turn's text, recalled item or tool call names by a relative path.
import * as path from "node:path";
import * as vscode from "vscode";
import { findOwner, isInside, listRepositories } from "../memory/repositories";
import type { Runtime } from "../runtime/runtime";
import { openFileAtLine } from "../ui";
import { isFile } from "./attachments";
import type { FileLink, Turn } from "./messages";
import { listPathCandidates } from "./paths";

/** `folder` is the conversation's. The runtime's paths start at a repository root, and an agent's may start there. */
export async function openFileLink(runtime: Runtime, folder: string, link: FileLink, turn?: Turn): Promise<void> {
  const repositories = await listRepositories(runtime);
  const ownRoot = findOwner(repositories, vscode.Uri.file(folder))?.root ?? folder;
  const attachedRoots = (turn?.attachments ?? []).flatMap(
    ({ uri }) => (uri && findOwner(repositories, vscode.Uri.parse(uri))?.root) || [],
  );
  // A prompt whose files are all outside the conversation's repository is answered from their repository.
  const externalRoots = attachedRoots.some((root) => isInside(root, ownRoot)) ? [] : attachedRoots;
  const bases = new Set([
    ...externalRoots,
    ...(link.isFromRepositoryRoot ? [] : [folder]),
    ownRoot,
    ...repositories.map(({ root }) => root),
  ]);
  for (const name of listPathCandidates(link.precedingText ?? "", link.path)) {
    for (const base of bases) {
      if (await isFile(path.resolve(base, name))) return openFileAtLine(base, name, link.line ?? undefined);
    }
  }
  throw new Error(`There is no file ${link.path}.`);
}

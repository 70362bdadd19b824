// The runtime's operations that the extension uses, as `_afterword/run` takes and returns them.

export interface Note {
  ref: string;
  revision: string;
  state: "active" | "proposed" | "expired" | "superseded" | "forgotten";
  scope: "repository" | "user";
  at: number;
  text: string;
  kind: string;
  reason: string;
  tags: string[];
  key: string;
  expires: string;
  pinned: boolean;
  shared: boolean;
  source: string;
  author: string;
  anchors: [path: string, symbol: string, fingerprint: string][];
  rivals: { revision: string; text: string }[];
}

export interface Decision {
  ref: string;
  kind: "decision" | "note" | "adr" | "commit";
  text: string;
  context: Record<string, string>;
  standing: string;
  standing_detail: string;
  replaced_by: string;
  replaces: string[];
  source: string;
  date: string;
  anchors: { path: string; symbol: string }[];
  key: string;
  pinned: boolean;
  by_agent: boolean;
}

export interface DecisionQuery {
  words: string;
  kind?: Decision["kind"];
  no_commits?: boolean;
  file?: string;
}

export interface DecisionCounts {
  total: number;
  kinds: Partial<Record<Decision["kind"], number>>;
}

export interface FileCount {
  path: string;
  count: number;
}

/** Has the fields of `Note` only for a note. `session` is empty unless the memory comes from a conversation. */
export interface ShownMemory extends Partial<Note> {
  ref: string;
  title?: string;
  parts?: [speaker: string, text: string][];
  session?: string;
  turn?: number;
  locations?: (SourceLocation & { symbol: string })[];
}

export interface Conflict {
  key: string;
  notes: Note[];
}

export type NoteDetails = Partial<Pick<Note, "kind" | "reason" | "tags" | "key" | "expires">>;

interface SourceLocation {
  path: string;
  line: number;
}

interface FileMemory extends SourceLocation {
  ref: string;
  date: string;
  title: string;
  remark: string;
  standing: string;
  symbol: string;
}

type Usages = [
  { symbol: string },
  (SourceLocation & { certain: boolean; caller: string; target: string; kind?: string })[],
];

/** For each operation: [its arguments, the `data` of its result]. */
export interface Operations {
  remember: [{ text: string; file?: string; lines?: string }, Note];
  "memory list": [{ words: string; state: string; tag?: string; limit: number }, Note[]];
  "memory decisions": [
    DecisionQuery & { limit?: number; count?: boolean; by_file?: boolean },
    Decision[] | DecisionCounts | FileCount[],
  ];
  "memory repositories": [object, string[]];
  "memory show": [{ ref: string }, ShownMemory];
  "memory edit": [{ ref: string; text?: string; base?: string; file?: string; lines?: string } & NoteDetails, Note];
  "memory pin": [{ ref: string; off: boolean }, Note];
  "memory keep": [{ ref: string; revision?: string }, Note & { superseded: string[] }];
  "memory forget": [{ ref: string }, unknown];
  "memory undo": [{ ref: string }, unknown];
  "memory conflicts": [object, Conflict[]];
  "memory import": [{ source: string; path?: string; dry_run?: boolean }, { counts: Record<string, number> }];
  recall: [{ text: string; wide: true }, { entries: { ref: string; title: string; why: string }[] }];
  decisions: [{ path: string }, FileMemory[]];
  summarize: [{ folder: string }, { page: string; folders: string[] }];
  outline: [{ path: string }, (SourceLocation & { name: string; symbol: string })[]];
  callers: Usages;
  references: Usages;
  review: [object, Record<"files" | "affected" | "usually_changed", { path: string }[]>];
  index: [{ rebuild: boolean }, unknown];
  record: [object, unknown];
  undo: [{ turn?: number }, unknown];
}

export interface OperationResult<Name extends keyof Operations> {
  text: string;
  data: Operations[Name][1];
  /** The directory that paths in `data` are relative to. May be an ancestor of the workspace folder. */
  root: string;
  /** The lines of `text` that qualify `data`. */
  warnings: string[];
}

/** Commits and decision records belong to the repository, so they cannot be forgotten. */
export function canForget(ref: string): boolean {
  return /^(note|decision|chat):/.test(ref);
}

export function isMemoryRef(ref: string): boolean {
  return /^(note|decision|chat|commit|adr):[^:]/.test(ref);
}

export function getMemoryIcon(ref: string): string {
  return (
    { decision: "law", chat: "comment-discussion", commit: "git-commit", adr: "file-text" }[ref.split(":")[0] ?? ""] ??
    "note"
  );
}

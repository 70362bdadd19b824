// The messages between the extension and the chat webview. The extension owns the state; the webview renders it.

export type RuntimeState =
  | { status: "starting" | "installing" | "running" | "no folder" }
  | { status: "missing"; error?: string; isOutdated: boolean }
  | { status: "failed"; output: string };

export interface RecalledItem {
  ref: string;
  section: string;
  title: string;
  why: string;
  path: string;
  line: number;
  scores: Record<string, number>;
  text: string;
}

/** A diff summary. The full texts are in `Transcript.diffs`, under `id`. */
export interface FileChange {
  id: number;
  name: string;
  added: number;
  removed: number;
  preview: string[];
}

export interface ToolCall {
  type: "tool";
  title: string;
  kind: string;
  status: string;
  output: string;
  locations: { path: string; line?: number | null }[];
  changes: FileChange[];
}

export type Remedy = "set_key" | "top_up" | "retry" | "new_conversation" | "install";

export interface Failure {
  /** One line. */
  text: string;
  /** The whole output, if it has more lines. */
  details: string;
  remedy?: Remedy;
}

export interface Notice {
  type: "info" | "warning";
  text: string;
  remedy?: Remedy;
}

export type MemoryStage = "recalled" | "delivered" | "kept";

export type TurnPart =
  | { type: "answer" | "thought"; text: string; messageId?: string | null }
  | Notice
  | ({ type: "error" } & Failure)
  | { type: "memory"; stage: MemoryStage; summary: string; items: RecalledItem[] }
  | { type: "plan"; entries: { content: string; status: string }[] }
  | ToolCall;

export interface Turn {
  id: number;
  /** Incremented on each change, so that only changed turns are sent and rendered. */
  version: number;
  prompt: string;
  attachments: { label: string; uri?: string }[];
  parts: TurnPart[];
  sessionId?: string;
  /** The turn's id in memory. Set only for a turn that was loaded from there. */
  storedId?: number;
  /** The `turn` argument of the `undo` and `redo` operations. */
  undoNumber?: number | null;
  undoAction?: "undo" | "redo";
  /** The result of the last click on Undo or Redo. */
  undoResult?: Notice;
}

export type Attachment = { label: string } & (
  | { type: "file" | "link"; uri: string }
  | { type: "selection"; uri: string; text: string }
  | { type: "image"; mimeType: string; base64: string }
);

export interface Draft {
  text: string;
  attachments: Attachment[];
  /** For a slash command, which takes no implicit attachment: the open file, whose repository it then uses. */
  editorFile?: string;
}

export interface FileLink {
  path: string;
  line?: number | null;
  isFromRepositoryRoot?: boolean;
  precedingText?: string;
  /** The turn that cites the file. Not set for a tool call, whose path starts at the conversation's folder. */
  turnId?: number;
}

/** An agent's permission request, or the extension's offer to save files. */
export interface ApprovalRequest {
  id: number;
  title: string;
  detail: string;
  changes: FileChange[];
  options: { id: string; name: string; primary: boolean }[];
}

export interface ConfigSelector {
  id: string;
  name: string;
  value: string;
  options: { value: string; name: string }[];
  isPersistent: boolean;
}

export interface ChatState {
  runtime: RuntimeState;
  /** Set once the conversation is open. */
  agent?: { builtIn: boolean; supportsImages: boolean };
  /** The error from opening the conversation. */
  openError?: string;
  /** The name of the conversation's workspace folder, if the workspace has several. */
  folder?: string;
  turnIds: number[];
  hiddenTurnCount: number;
  workingSince?: number;
  approvals: ApprovalRequest[];
  queue: { text: string; isPaused: boolean }[];
  forgottenRefs: string[];
  selectors: ConfigSelector[];
  commands: { name: string; description: string }[];
  usage?: { used: number; size: number };
  /** The active editor's file or selection. */
  editorAttachment?: { label: string; uri: string };
}

export type WebviewMessage =
  | { type: "state"; state: ChatState; changedTurns: Turn[] }
  | { type: "compose"; draft: Draft; error?: string; isRestored?: boolean }
  | { type: "reveal"; turnId: number }
  | { type: "files"; query: string; files: Attachment[] };

export type WebviewCommand =
  | "restart"
  | "showLog"
  | "install"
  | "setKey"
  | "topUp"
  | "getStarted"
  | "newChat"
  | "stop"
  | "openFolder"
  | "settings";

/** The requests that the webview can send, and the payload of each. */
export interface WebviewRequests {
  ready: null;
  send: Draft & { includeEditorAttachment: boolean };
  /** Has only the changed field, since an image is too large to send with each keystroke. */
  updateDraft: Partial<Draft>;
  dequeue: { index: number; send: boolean };
  answerApproval: { approvalId: number; option: string };
  setConfigOption: { id: string; value: string };
  retry: null;
  restoreFiles: { turnId: number; operation: "undo" | "redo" };
  showEarlierTurns: null;
  attach: null;
  findFiles: string;
  showDiff: number;
  openFile: FileLink;
  openAttachment: string;
  openMemory: string;
  forget: { ref: string; restore: boolean };
  copy: string;
  runCommand: WebviewCommand;
}

export const MAX_IMAGE_BYTES = 10 * 1024 * 1024;
export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
export const IMAGE_LIMITS_MESSAGE = "An image must be a PNG, JPEG, GIF or WebP file of at most 10 MB.";

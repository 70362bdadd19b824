// A conversation's turns, built from ACP updates.
import type * as acp from "@agentclientprotocol/sdk";
import { structuredPatch } from "diff";
import * as path from "node:path";
import { buildKeptPart, buildRecallParts, type RuntimeMeta } from "./activity.ts";
import { describeFailure, type PromptError } from "./failures.ts";
import type { FileChange, Notice, TurnPart, ToolCall, Turn } from "./messages";

const MAX_OUTPUT_CHARACTERS = 6000;
const PREVIEW_LINES = 12;
const DIFF_TIMEOUT_MS = 100;
const NO_KEY_MESSAGE = "There is no API key, so answers come from the index and memory alone.";
const STOP_REASON_MESSAGES: Partial<Record<acp.StopReason, string>> = {
  cancelled: "Stopped.",
  refusal: "The model refused to answer.",
  max_tokens: "The answer was cut off at the model's limit.",
  max_turn_requests: "The agent reached its limit of steps for one turn.",
};

export interface TurnEnding {
  stopReason?: acp.StopReason;
  error?: PromptError;
  undoNumber?: number | null;
}

/** An item of `_afterword/transcript`. It has `outcome` if its details were not stored. */
export interface StoredTurn extends TurnEnding {
  id: number;
  prompt: string;
  attachments?: Turn["attachments"];
  updates: acp.SessionUpdate[];
  outcome?: string;
}

/** A row of `undo --list`. */
export interface UndoRecord {
  turn: number;
  undone: boolean;
}

const ENDINGS_BY_OUTCOME: Record<string, TurnEnding> = {
  cancelled: { stopReason: "cancelled" },
  refused: { stopReason: "refusal" },
  failed: { error: { message: "This turn failed. Its error was not stored." } },
  interrupted: { error: { message: "This turn did not finish." } },
};

let lastId = 0;

export class Transcript {
  readonly turns: Turn[] = [];
  readonly diffs = new Map<number, acp.Diff>();
  private readonly tools = new Map<string, { tool: ToolCall; turn: Turn }>();
  private readonly workingDirectory: string;
  private promptId?: string | null;
  private readonly freshResults = new Set<Turn>();
  private isInTurn = false;

  constructor(workingDirectory: string) {
    this.workingDirectory = workingDirectory;
  }

  beginTurn(prompt: string, attachments: Turn["attachments"] = [], sessionId?: string): Turn {
    const turn = { id: ++lastId, version: 0, prompt, attachments, parts: [], sessionId };
    this.turns.push(turn);
    this.isInTurn = Boolean(sessionId);
    return turn;
  }

  addPart(part: TurnPart, turn = this.lastTurn): void {
    turn.parts.push(part);
    turn.version++;
  }

  removeTurn(turn: Turn): void {
    this.turns.splice(this.turns.indexOf(turn), 1);
    this.isInTurn = false;
  }

  /** Also marks unfinished tool calls as failed, since no more updates will arrive for them. */
  endTurn(turn: Turn, { stopReason, error, undoNumber }: TurnEnding = {}): void {
    for (const part of turn.parts) {
      if (part.type === "tool" && part.status !== "completed") part.status = "failed";
    }
    const text = stopReason && STOP_REASON_MESSAGES[stopReason];
    if (text) turn.parts.push({ type: "info", text });
    if (error) turn.parts.push({ type: "error", ...describeFailure(error) });
    turn.undoNumber = undoNumber;
    turn.version++;
    this.isInTurn = false;
  }

  restoreTurn(sessionId: string, stored: StoredTurn): void {
    const turn = this.beginTurn(stored.prompt, stored.attachments, sessionId);
    turn.storedId = stored.id;
    for (const update of stored.updates) this.applyUpdate(update);
    this.endTurn(turn, { ...stored, ...ENDINGS_BY_OUTCOME[stored.outcome ?? ""] });
  }

  /** Offers Undo or Redo on each turn of `sessionId` that is in `records`. */
  setUndoActions(sessionId: string | undefined, records: UndoRecord[]): void {
    const actions = new Map(records.map(({ turn, undone }) => [turn, undone ? "redo" : "undo"] as const));
    // A retry takes the number of the failed turn, and numbers restart after a purge. The later turn owns its number.
    let laterNumber = Infinity;
    for (const turn of this.turns.toReversed()) {
      const number = (turn.sessionId === sessionId && turn.undoNumber) || Infinity;
      const undoAction = number < laterNumber ? actions.get(number) : undefined;
      laterNumber = Math.min(number, laterNumber);
      if (undoAction === turn.undoAction) continue;
      // A result remains only if it is the cause of this change, and a slash command is not.
      if (!this.freshResults.delete(turn)) turn.undoResult = undefined;
      turn.undoAction = undoAction;
      turn.version++;
    }
  }

  setUndoResult(turn: Turn, result: Notice): void {
    turn.undoResult = result;
    if (result.type === "info") this.freshResults.add(turn);
    turn.version++;
  }

  /** Adds a notice that belongs to no turn. Ignores a duplicate. */
  addSessionNotice(type: Notice["type"], text: string, remedy?: Notice["remedy"]): void {
    const last = this.turns.at(-1);
    const turn = last && isNoticeGroup(last) ? last : this.beginTurn("");
    if (!turn.parts.some((part) => "text" in part && part.text === text)) this.addPart({ type, text, remedy }, turn);
  }

  /** For a restart, after which the last notices, and any with a remedy such as setting a key, may be false. */
  removeSessionNotices(): void {
    for (const turn of this.turns.filter(isNoticeGroup)) {
      if (turn === this.turns.at(-1) || turn.parts.some((part) => "remedy" in part && part.remedy))
        this.removeTurn(turn);
    }
  }

  applyUpdate(update: acp.SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "user_message_chunk":
        return this.replayPrompt(update);
      case "agent_message_chunk":
        return this.appendChunk("answer", update);
      case "agent_thought_chunk":
        return this.appendChunk("thought", update);
      case "tool_call":
      case "tool_call_update":
        return this.recordToolCall(update);
      case "plan":
        this.lastTurn.parts = this.lastTurn.parts.filter((part) => part.type !== "plan");
        return this.addPart({ type: "plan", entries: update.entries });
      case "notice":
        return this.addNotice(update);
    }
  }

  /** Returns the recorded tool call with the fields of `call` applied. Does not modify the transcript. */
  mergeToolCall(call: acp.ToolCallUpdate): ToolCall {
    const emptyCall: ToolCall = {
      type: "tool",
      title: "",
      kind: "other",
      status: "pending",
      output: "",
      locations: [],
      changes: [],
    };
    const tool = { ...(this.tools.get(call.toolCallId)?.tool ?? emptyCall) };
    tool.title = call.title ?? tool.title;
    tool.kind = call.kind ?? tool.kind;
    tool.status = call.status ?? tool.status;
    tool.locations =
      call.locations?.map((location) => ({ ...location, path: this.getRelativePath(location.path) })) ?? tool.locations;
    if (call.content) {
      const output = call.content
        .flatMap((item) => (item.type === "content" ? [getBlockText(item.content)] : []))
        .join("\n");
      const half = MAX_OUTPUT_CHARACTERS / 2;
      tool.output =
        output.length > MAX_OUTPUT_CHARACTERS ? `${output.slice(0, half)}\n[…]\n${output.slice(-half)}` : output;
      tool.changes = call.content.flatMap((item) => (item.type === "diff" ? [this.summarizeDiff(item)] : []));
    }
    return tool;
  }

  private get lastTurn(): Turn {
    return this.turns.at(-1) ?? this.beginTurn("");
  }

  private addNotice({ title, description, severity, _meta }: acp.SessionUpdate & { sessionUpdate: "notice" }): void {
    const { kept, remedy } = (_meta?.afterword ?? {}) as RuntimeMeta;
    if (kept) return this.addPart(buildKeptPart(kept));
    const type = severity === "info" ? "info" : "warning";
    // The runtime's text names an environment variable, which suits other editors.
    const text = remedy === "set_key" ? NO_KEY_MESSAGE : [title, description].filter(Boolean).join("\n");
    return this.isInTurn ? this.addPart({ type, text, remedy }) : this.addSessionNotice(type, text, remedy);
  }

  private replayPrompt({ content, messageId }: acp.ContentChunk): void {
    const previous = this.turns.at(-1);
    const turn = previous?.parts.length === 0 && messageId === this.promptId ? previous : this.beginTurn("");
    this.promptId = messageId;
    if (content.type === "text") turn.prompt += content.text;
    else turn.attachments.push({ label: getBlockText(content) });
    turn.version++;
  }

  private appendChunk(type: "answer" | "thought", { content, messageId }: acp.ContentChunk): void {
    const part = this.lastTurn.parts.at(-1);
    if (part?.type === type && part.messageId === messageId) {
      part.text += getBlockText(content);
      this.lastTurn.version++;
    } else {
      this.addPart({ type, text: getBlockText(content), messageId });
    }
  }

  private recordToolCall(call: acp.ToolCallUpdate): void {
    const meta = call._meta?.afterword as RuntimeMeta | undefined;
    if (meta?.recalled) {
      const triggerTitle = this.tools.get(meta.trigger?.toolCallId ?? "")?.tool.title;
      return buildRecallParts(call.title ?? "", meta, triggerTitle).forEach((part) => this.addPart(part));
    }
    const tool = this.mergeToolCall(call);
    const existing = this.tools.get(call.toolCallId);
    // Some agents reuse tool call ids in each turn.
    if (existing && (existing.turn === this.lastTurn || !call.title)) {
      Object.assign(existing.tool, tool);
      existing.turn.version++;
    } else {
      this.tools.set(call.toolCallId, { tool, turn: this.lastTurn });
      this.addPart(tool);
    }
  }

  private summarizeDiff(diff: acp.Diff): FileChange {
    this.diffs.set(++lastId, diff);
    const [before, after] = [diff.oldText ?? "", diff.newText];
    const patch = structuredPatch("", "", before, after, "", "", {
      context: 0,
      timeout: DIFF_TIMEOUT_MS,
      stripTrailingCr: true,
    });
    const lines = patch?.hunks.flatMap((hunk) => hunk.lines).filter((line) => /^[+-]/.test(line)) ?? [];
    const added = lines.filter((line) => line.startsWith("+")).length;
    const preview = lines.slice(0, PREVIEW_LINES).map((line) => line.slice(0, 300));
    return { id: lastId, name: this.getRelativePath(diff.path), added, removed: lines.length - added, preview };
  }

  private getRelativePath(file: string): string {
    return path.relative(this.workingDirectory, path.resolve(this.workingDirectory, file)) || ".";
  }
}

function isNoticeGroup({ prompt, attachments, sessionId }: Turn): boolean {
  return !prompt && !attachments.length && !sessionId;
}

function getBlockText(block: acp.ContentBlock): string {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") return block.name;
  return block.type === "resource" ? path.basename(block.resource.uri) : `[${block.type}]`;
}

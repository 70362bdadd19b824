// One conversation: its session, its transcript and its queue of prompts.
import type * as acp from "@agentclientprotocol/sdk";
import type { RuntimeProcess } from "../runtime/process";
import type { Runtime } from "../runtime/runtime";
import { getErrorMessage } from "../text";
import { log } from "../ui";
import { ApprovalQueue } from "./approvals";
import { toContentBlock } from "./attachments";
import { describeFailure, isRefusal, type PromptError } from "./failures";
import { loadTranscript, type SessionReference } from "./history";
import type { Attachment, ChatState, Draft, Turn } from "./messages";
import { type OptionStore, toSelectors } from "./options";
import { PromptQueue } from "./queue";
import { afterPendingUpdates, openSession, type Session } from "./session";
import { Transcript, type UndoRecord } from "./transcript";

export interface ConversationListener {
  onChange(): void;
  /** `draft` was not sent, and must be restored to the composer. */
  onDraftReturned(draft: Draft, reason?: string): void;
}

export class Conversation {
  readonly transcript: Transcript;
  readonly approvals = new ApprovalQueue(() => this.listener.onChange());
  readonly queue = new PromptQueue();
  readonly viewState: Pick<ChatState, "agent" | "openError" | "workingSince" | "selectors" | "commands" | "usage"> = {
    selectors: [],
    commands: [],
  };
  title?: string;
  /** The id of the session that is open or being loaded. */
  sessionId?: string;
  private opening?: { process: RuntimeProcess; session: Promise<Session> };
  private agentName = "";
  private lastDraft?: Draft;
  /** Left the composer, but waits for the agent to start or for the offer to save files. */
  private pendingDraft?: Draft;
  /** The selections sent in the last completed turn. An unchanged one is sent as a link, to save tokens. */
  private sentSelections = new Set<string>();
  private ignoresReplay = false;
  private isStopped = false;
  private isRestoringFiles = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly options: OptionStore,
    readonly reference: SessionReference,
    private readonly listener: ConversationListener,
  ) {
    this.transcript = new Transcript(reference.folder);
    this.sessionId = reference.sessionId;
  }

  get unsentDrafts(): Draft[] {
    return [this.pendingDraft, ...this.queue.entries.map(({ draft }) => draft)].filter((draft) => draft !== undefined);
  }

  /** Opens the session once for each runtime process. */
  async open(): Promise<Session> {
    const process = await this.runtime.getProcess();
    if (this.opening?.process !== process) this.opening = { process, session: this.connect(process) };
    return this.opening.session;
  }

  async close(): Promise<void> {
    this.queue.pauseAll();
    await this.stop();
    await this.tryWithSession(({ process, id }) => process.agent.request("session/close", { sessionId: id }));
  }

  async send(draft: Draft): Promise<void> {
    if (this.viewState.workingSince) {
      this.queue.add(draft);
      return this.listener.onChange();
    }
    this.viewState.workingSince = Date.now();
    this.isStopped = false;
    this.pendingDraft = draft;
    this.listener.onChange();
    const isCompleted = await this.runtime.deferRestartDuring(this.runTurn(draft));
    this.viewState.workingSince = undefined;
    this.approvals.cancelAll();
    if (!isCompleted || this.isStopped) this.queue.pauseAll();
    const next = this.queue.takeNext();
    this.listener.onChange();
    this.runtime.refreshViews();
    if (next) await this.send(next);
  }

  /** A stored prompt is redacted and has no images, so after a reload it goes to the composer for review. */
  async retry(): Promise<void> {
    if (this.lastDraft) return this.send(this.lastDraft);
    const { prompt = "", attachments = [] } = this.transcript.turns.findLast(({ sessionId }) => sessionId) ?? {};
    const files = attachments.flatMap(({ label, uri }): Attachment[] => (uri ? [{ type: "file", label, uri }] : []));
    this.listener.onDraftReturned({ text: prompt, attachments: files });
  }

  async stop(): Promise<void> {
    if (!this.viewState.workingSince) return;
    this.isStopped = true;
    await this.tryWithSession(({ process, id }) => process.agent.notify("session/cancel", { sessionId: id }));
    this.approvals.cancelAll();
  }

  async setConfigOption(id: string, value: string): Promise<void> {
    const session = await this.open();
    await this.applyOption(session, id, value);
    await this.options.saveChoice(session.agentName, id, value);
  }

  /** Runs the operation of `/undo` or `/redo` on one turn. Ignores the second click of a double click. */
  async restoreFiles(turnId: number, operation: "undo" | "redo"): Promise<void> {
    const turn = this.transcript.turns.find(({ id }) => id === turnId);
    if (!turn || turn.undoAction !== operation || this.isRestoringFiles) return;
    this.isRestoringFiles = true;
    try {
      const { process, id } = await this.open();
      await process.language.flushEdits();
      const params = { sessionId: id, operation, arguments: { turn: turn.undoNumber } };
      const { text } = await this.runtime.sendRequest<{ text: string }>("_afterword/run", params);
      this.transcript.setUndoResult(turn, { type: "info", text });
    } catch (error) {
      this.transcript.setUndoResult(turn, { type: "warning", text: getErrorMessage(error) });
    }
    await this.refreshUndoActions(this.sessionId);
    this.isRestoringFiles = false;
    this.runtime.refreshViews();
  }

  handleUpdate(update: acp.SessionUpdate): void {
    if (update.sessionUpdate === "usage_update") this.viewState.usage = update;
    else if (update.sessionUpdate === "available_commands_update") this.viewState.commands = update.availableCommands;
    else if (update.sessionUpdate === "config_option_update")
      this.viewState.selectors = toSelectors(update.configOptions);
    else if (update.sessionUpdate === "session_info_update") this.title = update.title ?? this.title;
    else if (!this.ignoresReplay || update.sessionUpdate === "notice") this.transcript.applyUpdate(update);
    this.listener.onChange();
  }

  async requestPermission(
    { toolCall, options }: acp.RequestPermissionRequest,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    if (this.isStopped) return undefined;
    const { title, output, changes } = this.transcript.mergeToolCall(toolCall);
    const choices = options.map(({ optionId, name, kind }) => ({ id: optionId, name, primary: kind === "allow_once" }));
    return this.approvals.requestApproval({ title, detail: output, changes, options: choices }, signal);
  }

  private async connect(process: RuntimeProcess): Promise<Session> {
    const { reference, viewState, transcript } = this;
    Object.assign(viewState, { agent: undefined, openError: undefined, usage: undefined });
    try {
      transcript.removeSessionNotices();
      if (transcript.turns.length === 0) await this.loadTurns();
      // The agent's own replay is needed only for a conversation that was not recorded.
      this.ignoresReplay = transcript.turns.length > 0;
      this.sessionId = reference.sessionId ?? this.sessionId;
      const session = await openSession(process, reference).finally(() => (this.ignoresReplay = false));
      [this.sessionId, reference.openedSessionId, this.agentName] = [session.id, session.id, session.agentName];
      if (session.loadError)
        transcript.addSessionNotice("warning", `The conversation could not be continued: ${session.loadError}`);
      if (reference.sessionId && session.id !== reference.sessionId) {
        this.sentSelections.clear();
        transcript.addSessionNotice("info", `${session.agentName} starts afresh from here.`);
      }
      await this.restoreOptions(session);
      await this.refreshUndoActions(session.id);
      viewState.agent = { builtIn: session.isBuiltIn, supportsImages: session.supportsImages };
      return session;
    } catch (error) {
      viewState.openError = getErrorMessage(error);
      throw error;
    } finally {
      this.listener.onChange();
    }
  }

  private async loadTurns(): Promise<void> {
    const { folder, sessionId, earlierSessionIds = [] } = this.reference;
    try {
      for (const id of sessionId ? [...earlierSessionIds, sessionId] : []) {
        const { title, turns } = await loadTranscript(this.runtime, folder, id);
        this.title = title ?? this.title;
        for (const turn of turns) this.transcript.restoreTurn(id, turn);
      }
    } catch (error) {
      this.transcript.addSessionNotice("warning", `The earlier turns cannot be shown: ${getErrorMessage(error)}`);
    }
    this.listener.onChange();
  }

  /** Returns true if the turn completed normally. */
  private async runTurn(draft: Draft): Promise<boolean> {
    const session = await this.open().catch(() => undefined); // The webview shows `openError`.
    if (session && !session.supportsImages && draft.attachments.some(({ type }) => type === "image"))
      return this.returnDraft(draft, "This agent takes no images. Remove the image.");
    const isCommand = this.viewState.commands.some(({ name }) => draft.text.split(/\s/)[0] === `/${name}`);
    const mayEdit = !session?.isBuiltIn && !isCommand;
    if (!session || this.isStopped || (mayEdit && !(await this.approvals.offerToSave(this.reference.folder))))
      return this.returnDraft(draft);
    await session.process.language.flushEdits(); // After the saves, which would otherwise count as part of the turn.
    if (this.isStopped) return this.returnDraft(draft);
    this.pendingDraft = undefined;
    const links = draft.attachments.map((item) => ({ label: item.label, ...("uri" in item && { uri: item.uri }) }));
    const turn = this.transcript.beginTurn(draft.text, links, session.id);
    if (!isCommand) this.adoptSession();
    this.listener.onChange();
    let isCompleted = false;
    try {
      const { stopReason, _meta } = await this.sendPrompt(session, draft, turn);
      this.transcript.endTurn(turn, { stopReason, undoNumber: (_meta?.afterword as { turn?: number })?.turn });
      isCompleted = stopReason === "end_turn";
    } catch (thrown) {
      const error = thrown as PromptError;
      if (isRefusal(error)) {
        this.transcript.removeTurn(turn);
        return this.returnDraft(draft, describeFailure(error).text);
      }
      this.transcript.endTurn(turn, { error, undoNumber: error.data?.afterword?.turn });
    }
    this.lastDraft = draft;
    if (isCompleted) this.sentSelections = new Set(draft.attachments.map(getSelectionKey).filter(Boolean));
    await this.refreshUndoActions(session.id);
    return isCompleted;
  }

  private async sendPrompt({ process, id }: Session, draft: Draft, turn: Turn): Promise<acp.PromptResponse> {
    const attachments = draft.attachments.map((item): Attachment =>
      item.type === "selection" && this.sentSelections.has(getSelectionKey(item)) ? { ...item, type: "link" } : item,
    );
    const prompt = await Promise.all(attachments.map(toContentBlock));
    if (draft.text) prompt.push({ type: "text", text: draft.text });
    const _meta = { afterword: { attachments: turn.attachments, editorFile: draft.editorFile } };
    return afterPendingUpdates(process.agent.request("session/prompt", { sessionId: id, prompt, _meta }));
  }

  private returnDraft(draft: Draft, reason?: string): false {
    this.pendingDraft = undefined;
    this.listener.onDraftReturned(draft, reason);
    return false;
  }

  /** Makes the open session the one to reopen. An agent cannot load a session that has had no prompt. */
  private adoptSession(): void {
    const { sessionId, earlierSessionIds = [] } = this.reference;
    if (sessionId && sessionId !== this.sessionId) this.reference.earlierSessionIds = [...earlierSessionIds, sessionId];
    Object.assign(this.reference, { sessionId: this.sessionId, agentName: this.agentName });
  }

  private async refreshUndoActions(sessionId: string | undefined): Promise<void> {
    try {
      const params = { sessionId, operation: "undo", arguments: { list: true } };
      const { data } = await this.runtime.sendRequest<{ data: { turns: UndoRecord[] } }>("_afterword/run", params);
      this.transcript.setUndoActions(sessionId, data.turns);
    } catch (error) {
      log.debug(getErrorMessage(error));
    }
  }

  private async restoreOptions(session: Session): Promise<void> {
    this.viewState.selectors = toSelectors(session.configOptions);
    for (const selector of this.viewState.selectors) {
      const value = this.options.findChoice(session.agentName, selector);
      if (value)
        await this.applyOption(session, selector.id, value).catch((error: unknown) => log.warn(getErrorMessage(error)));
    }
  }

  private async applyOption({ process, id }: Session, configId: string, value: string): Promise<void> {
    const response = await process.agent.request("session/set_config_option", { sessionId: id, configId, value });
    this.viewState.selectors = toSelectors(response.configOptions);
  }

  /** Runs a best-effort `action`. Errors are only logged: the agent may have exited, or may lack the method. */
  private async tryWithSession(action: (session: Session) => Promise<unknown>): Promise<void> {
    try {
      if (this.opening) await action(await this.opening.session);
    } catch (error) {
      log.debug(getErrorMessage(error));
    }
  }
}

/** Empty for an attachment that is not a selection. */
function getSelectionKey(attachment: Attachment): string {
  return attachment.type === "selection" ? attachment.uri + attachment.text : "";
}

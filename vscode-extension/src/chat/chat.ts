// The chat view's controller: selects the conversation, and handles webview requests and chat commands.
import * as path from "node:path";
import { setImmediate } from "node:timers/promises";
import * as vscode from "vscode";
import { restoreMemory } from "../memory/commands";
import { openMemory } from "../memory/open";
import type { Runtime } from "../runtime/runtime";
import { getErrorMessage, truncateLine } from "../text";
import {
  findWorkspaceFolder,
  getWorkspaceFolders,
  pickWorkspaceFolder,
  registerCommands,
  runAndReportErrors,
  showNotification,
} from "../ui";
import { chooseAttachments, completeDraft, findFiles, getEditorAttachment, openAttachment } from "./attachments";
import { Conversation } from "./conversation";
import { registerDiffProvider, showDiff } from "./diff";
import { DraftStore } from "./drafts";
import { ForgottenRefs } from "./forgotten";
import { findConversation, loadTranscript, pickConversation, type SessionReference } from "./history";
import { openFileLink } from "./links";
import type { Attachment, Draft, WebviewCommand } from "./messages";
import { OptionStore } from "./options";
import { type WebviewContent, type RequestHandlers, ChatWebview } from "./webview";

const VIEW_ID = "afterword.chat";
const SESSION_STORAGE_KEY = "conversation";
const DRAFTS_LOST_MESSAGE = "Your unsent messages were not kept: recording was off, or they could not be stored.";
const WEBVIEW_COMMANDS: Record<WebviewCommand, [string, ...unknown[]]> = {
  restart: ["afterword.restart"],
  showLog: ["afterword.showLog"],
  install: ["afterword.install"],
  setKey: ["afterword.setKey"],
  getStarted: ["afterword.getStarted"],
  topUp: ["vscode.open", vscode.Uri.parse("https://platform.deepseek.com/top_up")],
  newChat: ["afterword.newChat"],
  stop: ["afterword.stop"],
  openFolder: ["vscode.openFolder"],
  // A remote window lists machine settings only under its Remote tab.
  settings: [`workbench.action.open${vscode.env.remoteName ? "Remote" : ""}Settings`, { query: "afterword." }],
};

export type Activity = "idle" | "working" | "waiting";

export class ChatController {
  private readonly webview: ChatWebview;
  private readonly draftStore: DraftStore;
  private readonly forgottenRefs: ForgottenRefs;
  /** A copy of the message box's content. */
  private draft: Draft = { text: "", attachments: [] };
  private conversation: Conversation;
  private activity: Activity = "idle";
  private savedReference = "";
  private lastSend = Promise.resolve();

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly runtime: Runtime,
    private readonly onActivity: (activity: Activity) => void,
  ) {
    this.forgottenRefs = new ForgottenRefs(context.workspaceState, () => this.webview.scheduleRender());
    this.draftStore = new DraftStore(runtime, context.workspaceState, () => ({
      cwd: this.folder,
      sessionId: this.conversation.sessionId,
      drafts: [this.draft, ...this.conversation.unsentDrafts],
    }));
    this.webview = new ChatWebview(
      vscode.Uri.joinPath(context.extensionUri, "dist"),
      () => this.getContent(),
      this.createHandlers(),
    );
    this.conversation = this.createConversation(
      context.workspaceState.get<SessionReference>(SESSION_STORAGE_KEY) ?? { folder: "" },
    );
    runtime.client
      .onNotification("session/update", async ({ params }) => {
        // A new session's first updates arrive together with the response that gives its id.
        if (!this.findConversation(params.sessionId)) await setImmediate();
        this.forgottenRefs.handleUpdate(params.update);
        this.findConversation(params.sessionId)?.handleUpdate(params.update);
      })
      .onRequest("session/request_permission", async ({ params, signal }) => {
        const optionId = await this.findConversation(params.sessionId)?.requestPermission(params, signal);
        return { outcome: optionId === undefined ? { outcome: "cancelled" } : { outcome: "selected", optionId } };
      });
    context.subscriptions.push(
      vscode.window.registerWebviewViewProvider(VIEW_ID, this.webview, {
        webviewOptions: { retainContextWhenHidden: true },
      }),
      registerDiffProvider(),
      runtime.onDidMutate((mutation) => this.forgottenRefs.handleMutation(mutation)),
      runtime.onDidChangeState(() => this.openConversation()),
      vscode.workspace.onDidChangeWorkspaceFolders(() => this.openConversation()),
      vscode.window.onDidChangeActiveTextEditor(() => this.webview.scheduleRender()),
      vscode.window.onDidChangeActiveNotebookEditor(() => this.webview.scheduleRender()),
      vscode.window.onDidChangeTextEditorSelection(() => this.webview.scheduleRender()),
      registerCommands({
        askWorkspace: () => this.focusComposer([]),
        askSelection: () => this.askSelection(),
        newChat: () => this.startNewChat(),
        history: () => this.showHistory(),
        openConversation: (folder: string, sessionId: string, turnId?: number) =>
          this.revealTurn(folder, sessionId, turnId),
        stop: () => this.conversation.stop(),
      }),
    );
  }

  get visible(): boolean {
    return this.webview.view?.visible ?? false;
  }

  private get folder(): string {
    return this.conversation.reference.folder;
  }

  private createHandlers(): Omit<RequestHandlers, "showEarlierTurns"> {
    return {
      ready: () => {
        // VS Code creates the webview again when the view is moved.
        this.webview.postMessage({ type: "compose", draft: this.draft, isRestored: true });
        this.openConversation();
      },
      send: ({ includeEditorAttachment, ...draft }) => this.sendDraft(draft, includeEditorAttachment),
      updateDraft: (fields) => {
        this.draft = { ...this.draft, ...fields };
        this.draftStore.scheduleSave();
      },
      dequeue: ({ index, send }) => {
        const draft = this.conversation.queue.remove(index);
        if (send) this.conversation.queue.resumeFrom(index);
        return draft && (send ? this.conversation.send(draft) : this.webview.postMessage({ type: "compose", draft }));
      },
      answerApproval: ({ approvalId, option }) => this.conversation.approvals.resolveApproval(approvalId, option),
      setConfigOption: ({ id, value }) => this.conversation.setConfigOption(id, value),
      retry: () => this.conversation.retry(),
      restoreFiles: ({ turnId, operation }) => this.conversation.restoreFiles(turnId, operation),
      attach: async () => this.focusComposer(await chooseAttachments(this.folder)),
      findFiles: async (query) => this.webview.postMessage({ type: "files", query, files: await findFiles(query) }),
      showDiff: (id) => {
        const diff = this.conversation.transcript.diffs.get(id);
        return diff && showDiff(diff.path, diff.oldText ?? "", diff.newText);
      },
      openFile: (link) => {
        const turn = this.conversation.transcript.turns.find(({ id }) => id === link.turnId);
        return openFileLink(this.runtime, this.folder, link, turn);
      },
      openAttachment,
      openMemory: (ref) => openMemory(this.folder, ref),
      forget: async ({ ref, restore }) => {
        await (restore
          ? restoreMemory(this.runtime, this.folder, ref)
          : this.runtime.runMutation(this.folder, "memory forget", { ref }));
        this.forgottenRefs.setForgotten(ref, !restore); // A memory that is already restored needs no mutation.
      },
      copy: (text) => vscode.env.clipboard.writeText(text),
      runCommand: (name) => vscode.commands.executeCommand(...WEBVIEW_COMMANDS[name]),
    };
  }

  private getContent(): WebviewContent {
    const { transcript, approvals, queue, viewState } = this.conversation;
    const editorAttachment = getEditorAttachment();
    const state = {
      ...viewState,
      runtime: this.runtime.state,
      folder: getWorkspaceFolders().length > 1 ? path.basename(this.folder) : undefined,
      approvals: approvals.pending,
      queue: queue.entries.map(({ draft: { text, attachments }, isPaused }) => ({
        text: truncateLine(text || attachments.map(({ label }) => label).join(", "), 200),
        isPaused,
      })),
      forgottenRefs: this.forgottenRefs.values,
      editorAttachment: editorAttachment && { label: editorAttachment.label, uri: editorAttachment.uri },
    };
    return { turns: transcript.turns, state };
  }

  /** Opens the conversation once the webview exists and the runtime is running. */
  private openConversation(): void {
    this.webview.scheduleRender();
    if (!this.webview.view || this.runtime.state.status !== "running") return;
    if (getWorkspaceFolders().includes(this.folder)) {
      this.conversation.open().catch(() => undefined); // The webview shows `openError`.
      // Loaded after `ready`, whose handler would otherwise restore the draft a second time.
      if (this.webview.isReady) this.draftStore.loadOnce((drafts, wasLost) => this.restoreDrafts(drafts, wasLost));
    } else if (getWorkspaceFolders().length) this.switchTo({ folder: "" });
  }

  private restoreDrafts([draft = { text: "", attachments: [] }, ...queued]: Draft[], wasLost: boolean): void {
    for (const each of queued) this.conversation.queue.add(each, true);
    // Until the webview reports the merged draft, a save must not replace the stored one with an empty one.
    if (!this.draft.text && !this.draft.attachments.length) this.draft = draft;
    this.webview.postMessage({ type: "compose", draft, isRestored: true, error: wasLost ? DRAFTS_LOST_MESSAGE : "" });
    this.handleChange();
  }

  private async sendDraft(draft: Draft, includeEditorAttachment: boolean): Promise<void> {
    const editorAttachment = includeEditorAttachment ? getEditorAttachment() : undefined;
    this.webview.resetPagination();
    // Serialized, so that a message whose files take longer to read is not overtaken by the next one.
    this.lastSend = this.lastSend
      .then(() => completeDraft(draft, this.folder, editorAttachment))
      .then(
        (completed) => void runAndReportErrors(() => this.conversation.send(completed)),
        (error: unknown) => this.webview.postMessage({ type: "compose", draft, error: getErrorMessage(error) }),
      );
    await this.lastSend;
  }

  private switchTo(reference: SessionReference): void {
    const previous = this.conversation;
    void previous.close();
    this.conversation = this.createConversation(reference);
    for (const { draft } of previous.queue.entries) this.conversation.queue.add(draft, true);
    this.webview.resetPagination();
    this.handleChange();
    this.openConversation();
  }

  private createConversation(reference: SessionReference): Conversation {
    const defaultFolder =
      findWorkspaceFolder(vscode.window.activeTextEditor?.document.uri) ?? getWorkspaceFolders()[0] ?? "";
    return new Conversation(
      this.runtime,
      new OptionStore(this.context.globalState),
      getWorkspaceFolders().includes(reference.folder) ? reference : { folder: defaultFolder },
      {
        onChange: () => this.handleChange(),
        onDraftReturned: (draft, error) => this.webview.postMessage({ type: "compose", draft, error }),
      },
    );
  }

  private findConversation(sessionId?: string): Conversation | undefined {
    return this.conversation.sessionId === sessionId ? this.conversation : undefined;
  }

  private handleChange(): void {
    const { reference, title, approvals, viewState } = this.conversation;
    this.webview.scheduleRender();
    this.draftStore.scheduleSave();
    if (this.webview.view) this.webview.view.description = title;
    if (this.savedReference !== (this.savedReference = JSON.stringify(reference)))
      void this.context.workspaceState.update(SESSION_STORAGE_KEY, { ...reference });
    const activity = approvals.pending.length ? "waiting" : viewState.workingSince ? "working" : "idle";
    if (activity === this.activity) return;
    this.onActivity((this.activity = activity));
    if (activity === "waiting" && !this.visible) {
      showNotification("Information", "The agent is waiting for your answer.", {
        "Open Chat": () => this.focusComposer([]),
      });
    }
  }

  private async focusComposer(attachments: Attachment[]): Promise<void> {
    await vscode.commands.executeCommand(`${VIEW_ID}.focus`);
    this.webview.postMessage({ type: "compose", draft: { text: "", attachments } });
  }

  private async askSelection(): Promise<void> {
    const [selection, folder] = [
      getEditorAttachment(),
      findWorkspaceFolder(vscode.window.activeTextEditor?.document.uri),
    ];
    if (!selection || !folder) throw new Error("Select some code in a file of the workspace first.");
    // Each folder has its own index and memory.
    if (folder !== this.folder && (await this.confirmLeave())) this.switchTo({ folder });
    await this.focusComposer([selection]);
  }

  private async startNewChat(): Promise<void> {
    const folder = await pickWorkspaceFolder();
    if (!folder || !(await this.confirmLeave())) return;
    this.switchTo({ folder });
    await this.focusComposer([]);
  }

  private async showHistory(): Promise<void> {
    const reference = await pickConversation(this.runtime);
    if (reference) await this.reopenConversation(reference);
  }

  private async reopenConversation(reference: SessionReference): Promise<void> {
    if (!this.findConversation(reference.sessionId) && (await this.confirmLeave())) this.switchTo(reference);
    await this.focusComposer([]);
  }

  /** `turnId` is the turn's id in memory. */
  private async revealTurn(folder: string, sessionId: string, turnId?: number): Promise<void> {
    const reference = await findConversation(this.runtime, folder, sessionId);
    await this.reopenConversation(reference);
    await this.conversation.open();
    const stored = (await loadTranscript(this.runtime, folder, sessionId)).turns.find(({ id }) => id === turnId);
    const turns = this.conversation.transcript.turns.filter(
      (turn) => turn.sessionId === sessionId && turn.prompt === stored?.prompt,
    );
    // A turn that was sent from this window has no stored id, and another repository's copy has a different one.
    const turn = turns.find(({ storedId }) => storedId === turnId) ?? turns.at(-1);
    if (turn) this.webview.revealTurn(turn);
  }

  private async confirmLeave(): Promise<boolean> {
    if (!this.conversation.viewState.workingSince) return true;
    const detail = "The agent is stopped. Queued messages wait until you send them.";
    return Boolean(
      await vscode.window.showWarningMessage("Leave this conversation?", { modal: true, detail }, "Leave"),
    );
  }
}

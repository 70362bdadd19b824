// The chat's webview provider: its HTML, and incremental state updates.
import * as vscode from "vscode";
import { runAndReportErrors } from "../ui";
import type { ChatState, WebviewRequests, WebviewMessage, Turn } from "./messages";

const TURNS_PER_PAGE = 30; // Bounds the rendering time of a long conversation.
const RENDER_DELAY_MS = 25;

export type RequestHandlers = { [Name in keyof WebviewRequests]: (payload: WebviewRequests[Name]) => unknown };

export interface WebviewContent {
  turns: Turn[];
  state: Omit<ChatState, "turnIds" | "hiddenTurnCount">;
}

export class ChatWebview implements vscode.WebviewViewProvider {
  view?: vscode.WebviewView;
  isReady = false;
  private pendingMessages: WebviewMessage[] = [];
  private sentVersions = new Map<number, number>();
  private visibleTurnCount = TURNS_PER_PAGE;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly distUri: vscode.Uri,
    private readonly getContent: () => WebviewContent,
    private readonly handlers: Omit<RequestHandlers, "showEarlierTurns">,
  ) {}

  resolveWebviewView(view: vscode.WebviewView): void {
    this.view = view;
    view.onDidDispose(() => ([this.view, this.isReady] = [undefined, false]));
    const handlers: RequestHandlers = {
      ...this.handlers,
      showEarlierTurns: () => (this.visibleTurnCount += TURNS_PER_PAGE),
    };
    view.webview.onDidReceiveMessage(async ({ name, payload }: { name: keyof WebviewRequests; payload: never }) => {
      if (name === "ready") {
        this.isReady = true;
        this.sentVersions.clear();
        this.sendState();
        this.pendingMessages.splice(0).forEach((message) => this.postMessage(message));
      }
      await runAndReportErrors(() => handlers[name](payload));
      if (name !== "updateDraft") this.scheduleRender();
    });
    view.webview.options = { enableScripts: true, localResourceRoots: [this.distUri] };
    view.webview.html = this.renderHtml(view.webview);
  }

  postMessage(message: WebviewMessage): void {
    if (this.isReady) void this.view?.webview.postMessage(message);
    else this.pendingMessages.push(message);
  }

  scheduleRender(): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      if (this.isReady) this.sendState();
    }, RENDER_DELAY_MS);
  }

  resetPagination(): void {
    this.visibleTurnCount = TURNS_PER_PAGE;
  }

  revealTurn(turn: Turn): void {
    const { turns } = this.getContent();
    this.visibleTurnCount = Math.max(TURNS_PER_PAGE, turns.length - turns.indexOf(turn));
    if (this.isReady) this.sendState();
    this.postMessage({ type: "reveal", turnId: turn.id });
  }

  private sendState(): void {
    const { turns, state } = this.getContent();
    const visibleTurns = turns.slice(-this.visibleTurnCount);
    const changedTurns = visibleTurns.filter(({ id, version }) => this.sentVersions.get(id) !== version);
    this.sentVersions = new Map(visibleTurns.map(({ id, version }) => [id, version]));
    this.postMessage({
      type: "state",
      changedTurns,
      state: { ...state, turnIds: [...this.sentVersions.keys()], hiddenTurnCount: turns.length - visibleTurns.length },
    });
  }

  private renderHtml(webview: vscode.Webview): string {
    const nonce = crypto.randomUUID();
    const getAssetUrl = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(this.distUri, name)).toString();
    const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src ${webview.cspSource}; font-src ${webview.cspSource}; base-uri 'none'; form-action 'none'`;
    return `<!doctype html>
      <html lang="en">
        <head>
          <meta charset="utf-8">
          <meta http-equiv="Content-Security-Policy" content="${policy}">
          <link rel="stylesheet" href="${getAssetUrl("chat.css")}">
        </head>
        <body><script nonce="${nonce}" src="${getAssetUrl("chat.js")}"></script></body>
      </html>`;
  }
}

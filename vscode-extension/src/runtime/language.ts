// The LSP client. Sends file events and unsaved buffers; receives hovers, CodeLenses and indexing progress.
import { once } from "node:events";
import * as fs from "node:fs/promises";
import * as net from "node:net";
import * as os from "node:os";
import * as path from "node:path";
import { setTimeout } from "node:timers/promises";
import * as vscode from "vscode";
import {
  CloseAction,
  CodeLensRequest,
  DidSaveTextDocumentNotification,
  ErrorAction,
  LanguageClient,
  RevealOutputChannelOn,
} from "vscode-languageclient/node";
import { getErrorMessage } from "../text";
import { log } from "../ui";

const FLUSH_TIMEOUT_MS = 1000; // The response can queue behind CodeLens requests that wait for the first index.

/** The base class shows a notification if a restart interrupts its initialization. */
class QuietLanguageClient extends LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

export class LanguageChannel {
  private readonly server = net.createServer();
  private socketDirectory?: string;
  private client?: LanguageClient;
  private readonly saveListener = onDidSaveNonTextFile((uri) => this.reportSave(uri));

  /** Returns the address for `afterword acp --lsp`. The socket is in a directory that is private to this user. */
  async listen(): Promise<string> {
    this.server.once("connection", (socket) => {
      this.server.close();
      this.startClient(socket).catch((error: unknown) =>
        log.error(`Lenses and hovers are off: ${getErrorMessage(error)}`),
      );
    });
    if (process.platform === "win32") {
      this.server.listen(0, "127.0.0.1");
    } else {
      this.socketDirectory = await fs.mkdtemp(path.join(os.tmpdir(), "afterword-"));
      this.server.listen(path.join(this.socketDirectory, "lsp"));
    }
    await once(this.server, "listening");
    const address = this.server.address() as net.AddressInfo | string;
    return typeof address === "string" ? address : String(address.port);
  }

  refreshLenses(): void {
    for (const { document } of vscode.window.visibleTextEditors) {
      this.client?.getFeature(CodeLensRequest.method).getProvider(document)?.onDidChangeCodeLensEmitter.fire();
    }
  }

  /** The client debounces edits but flushes them before any request, so this sends a no-op request. */
  async flushEdits(): Promise<void> {
    if (!this.client?.isRunning()) return;
    const response = this.client.sendRequest(CodeLensRequest.type, { textDocument: { uri: "untitled:none" } });
    await Promise.race([
      response.catch((error: unknown) => log.debug(getErrorMessage(error))),
      setTimeout(FLUSH_TIMEOUT_MS),
    ]);
  }

  async close(): Promise<void> {
    this.saveListener.dispose();
    this.server.close();
    if (this.client?.isRunning())
      await this.client.dispose().catch((error: unknown) => log.debug(getErrorMessage(error)));
    if (this.socketDirectory) await fs.rm(this.socketDirectory, { recursive: true, force: true });
  }

  private reportSave(uri: vscode.Uri): void {
    if (uri.scheme !== "file" || !this.client?.isRunning()) return;
    this.client
      .sendNotification(DidSaveTextDocumentNotification.type, { textDocument: { uri: uri.toString() } })
      .catch((error: unknown) => log.warn(getErrorMessage(error)));
  }

  private async startClient(socket: net.Socket): Promise<void> {
    this.client = new QuietLanguageClient(
      "afterword",
      "Afterword",
      () => Promise.resolve({ reader: socket, writer: socket }),
      {
        documentSelector: [{ scheme: "file" }],
        outputChannel: log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        // `Runtime` reports the process's exit, with its last output.
        errorHandler: {
          error: () => ({ action: ErrorAction.Continue, handled: true }),
          closed: () => ({ action: CloseAction.DoNotRestart, handled: true }),
        },
        middleware: {
          // The server's CodeLens command only shows a message. Show a quick pick instead.
          executeCommand: (_, [uri, symbol]) =>
            vscode.commands.executeCommand("afterword.fileDecisions", vscode.Uri.parse(String(uri)), symbol),
        },
      },
    );
    await this.client.start();
  }
}

/** The language client reports only text documents, but an undo must not revert the user's other saves either. */
function onDidSaveNonTextFile(listener: (uri: vscode.Uri) => void): vscode.Disposable {
  const dirtyTabs = new WeakSet(vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs).filter((tab) => tab.isDirty));
  return vscode.Disposable.from(
    vscode.workspace.onDidSaveNotebookDocument(({ uri }) => listener(uri)),
    // A custom editor, such as one for diagrams, has no save event.
    vscode.window.tabGroups.onDidChangeTabs(({ changed }) => {
      for (const tab of changed) {
        if (tab.isDirty) dirtyTabs.add(tab);
        else if (dirtyTabs.delete(tab) && tab.input instanceof vscode.TabInputCustom) listener(tab.input.uri);
      }
    }),
  );
}

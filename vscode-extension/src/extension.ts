// The entry point. The logic is in the Python runtime; this extension starts it and displays its results.
import * as vscode from "vscode";
import { type Activity, ChatController } from "./chat/chat";
import { registerCodeCommands } from "./code";
import { registerMemoryView } from "./memory/commands";
import { API_KEY_NAME, Runtime } from "./runtime/runtime";
import { updateStatusBar } from "./status";
import { getWorkspaceFolders, log, registerCommands, showNotification } from "./ui";

const INSTALL_OFFERED_KEY = "offered to install";

let activeRuntime: Runtime | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const runtime = (activeRuntime = new Runtime(context));
  const status = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right);
  let activity: Activity = "idle";
  const chat = new ChatController(context, runtime, (newActivity) =>
    updateStatusBar(status, runtime.state, (activity = newActivity)),
  );
  const [restart, install, showLog] = [() => runtime.restart(), () => runtime.install(), () => log.show()];

  context.subscriptions.push(
    log,
    status,
    registerMemoryView(runtime, context.workspaceState),
    registerCodeCommands(runtime),
    registerCommands({
      restart,
      install,
      showLog,
      setKey: () => promptForApiKey(context),
      clearKey: () => context.secrets.delete(API_KEY_NAME),
    }),
    runtime.onDidChangeState((state) => {
      updateStatusBar(status, state, activity);
      if (chat.visible) return; // The chat view shows the same message and buttons.
      if (state.status === "failed") showNotification("Error", state.output, { Restart: restart, "Show Log": showLog });
      if (state.status === "missing" && context.globalState.get(INSTALL_OFFERED_KEY) !== context.extensionPath) {
        void context.globalState.update(INSTALL_OFFERED_KEY, context.extensionPath);
        const text = state.isOutdated
          ? "Afterword was updated. Install its new runtime?"
          : "Afterword needs its runtime. Install it in the extension's own directory?";
        showNotification("Information", text, {
          Install: () => runtime.state.status === "missing" && install(),
        });
      }
    }),
    context.secrets.onDidChange(() => runtime.restartAfterTurn()),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("afterword.path") || change.affectsConfiguration("afterword.agent"))
        await runtime.restartAfterTurn();
    }),
    vscode.workspace.onDidChangeWorkspaceFolders(() =>
      runtime.state.status === "no folder" || getWorkspaceFolders().length === 0 ? restart() : runtime.refreshViews(),
    ),
    // The terminal, another window or a teammate may have changed memory meanwhile.
    vscode.window.onDidChangeWindowState(({ focused }) => focused && runtime.refreshViews()),
  );
  void restart();
}

export async function deactivate(): Promise<void> {
  await activeRuntime?.stop();
}

async function promptForApiKey(context: vscode.ExtensionContext): Promise<void> {
  const prompt = "Your DeepSeek API key. It is kept in VS Code's secret storage.";
  const key = (await vscode.window.showInputBox({ prompt, password: true, ignoreFocusOut: true }))?.trim();
  if (key) await context.secrets.store(API_KEY_NAME, key);
}

// Logging, notifications, command registration and workspace folder lookup, shared by the whole extension.
import * as path from "node:path";
import { setTimeout } from "node:timers/promises";
import * as vscode from "vscode";
import { escapeUiText, getErrorMessage } from "./text";

export const log = vscode.window.createOutputChannel("Afterword", { log: true });

const WALKTHROUGH_DELAY_MS = 600;

/** Runs `action`. An error is logged and shown as a notification. */
export async function runAndReportErrors(action: () => unknown): Promise<void> {
  try {
    await action();
  } catch (error) {
    log.error(getErrorMessage(error));
    void vscode.window.showErrorMessage(escapeUiText(getErrorMessage(error)));
  }
}

/** Registers each handler as `afterword.NAME`. */
export function registerCommands(handlers: Record<string, (...args: never[]) => unknown>): vscode.Disposable {
  return vscode.Disposable.from(
    ...Object.entries(handlers).map(([name, handler]) =>
      vscode.commands.registerCommand(`afterword.${name}`, (...args: never[]) =>
        runAndReportErrors(async () => {
          await waitForWalkthrough(args[0]);
          return handler(...args);
        }),
      ),
    ),
  );
}

/**
 * A walkthrough step takes the focus 250 ms after Enter is released on it, which also happens when a list closes.
 * `origin` is a command's first argument, which a walkthrough's button sets to "walkthrough".
 */
export async function waitForWalkthrough(origin: unknown): Promise<void> {
  if (origin === "walkthrough") await setTimeout(WALKTHROUGH_DELAY_MS);
}

/** `buttons` maps each title to its handler. Returns without waiting for the user. */
export function showNotification(
  level: "Information" | "Warning" | "Error",
  text: string,
  buttons: Record<string, () => unknown> = {},
): void {
  void vscode.window[`show${level}Message`](escapeUiText(text), ...Object.keys(buttons)).then((selected) =>
    runAndReportErrors(() => selected && buttons[selected]?.()),
  );
}

/** The workspace's folders, as paths on the machine that the extension runs on. */
export function getWorkspaceFolders(): string[] {
  return (vscode.workspace.workspaceFolders ?? [])
    .filter(({ uri }) => uri.scheme === "file")
    .map(({ uri }) => uri.fsPath);
}

export function findWorkspaceFolder(file: vscode.Uri | undefined): string | undefined {
  return file?.scheme === "file" ? vscode.workspace.getWorkspaceFolder(file)?.uri.fsPath : undefined;
}

export async function pickWorkspaceFolder(): Promise<string | undefined> {
  if (getWorkspaceFolders().length === 0) throw new Error("Open a folder first. Afterword remembers by repository.");
  return getWorkspaceFolders().length > 1
    ? (await vscode.window.showWorkspaceFolderPick())?.uri.fsPath
    : getWorkspaceFolders()[0];
}

/** `line` is 1-based. */
export async function openFileAtLine(baseDirectory: string, file: string, line?: number): Promise<void> {
  const selection = line ? new vscode.Range(line - 1, 0, line - 1, 0) : undefined;
  await vscode.commands.executeCommand("vscode.open", vscode.Uri.file(path.resolve(baseDirectory, file)), {
    selection,
  });
}

/** The first and last selected lines, 1-based. A selection that ends at column 0 excludes that line. */
export function getSelectedLines({ start, end }: vscode.Selection): [number, number] {
  return [start.line + 1, end.character === 0 && end.line > start.line ? end.line : end.line + 1];
}

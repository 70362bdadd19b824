// Commands that act on the active editor or on a file.
import * as vscode from "vscode";
import { promptForNote } from "./memory/commands";
import { openMemory, revealMemory } from "./memory/open";
import { pickRepository } from "./memory/repositories";
import type { Runtime } from "./runtime/runtime";
import { escapeUiText } from "./text";
import {
  findWorkspaceFolder,
  getSelectedLines,
  openFileAtLine,
  pickWorkspaceFolder,
  registerCommands,
  showNotification,
} from "./ui";

export function registerCodeCommands(runtime: Runtime): vscode.Disposable {
  return registerCommands({
    remember: async () => {
      const editor = vscode.window.activeTextEditor;
      const editorFolder = findWorkspaceFolder(editor?.document.uri);
      const folder = editorFolder ?? (await pickRepository(runtime))?.folder;
      const anchor =
        editor && editorFolder
          ? { file: editor.document.fileName, lines: getSelectedLines(editor.selection).join(":") }
          : undefined;
      if (folder) await promptForNote(runtime, folder, anchor);
    },
    whoCalls: () => showUsages(runtime, "callers", "Callers of"),
    references: () => showUsages(runtime, "references", "References to"),
    // The second argument is a symbol from a CodeLens, or the array of selected files from the explorer.
    fileDecisions: (file?: vscode.Uri, symbol?: unknown) =>
      showDecisions(
        runtime,
        file ?? vscode.window.activeTextEditor?.document.uri,
        typeof symbol === "string" ? symbol : undefined,
      ),
    rebuildIndex: async () => {
      const folder = await pickWorkspaceFolder();
      if (!folder) return;
      const options = { location: vscode.ProgressLocation.Window, title: "Rebuilding the index" };
      const { text } = await vscode.window.withProgress(options, () =>
        runtime.runMutation(folder, "index", { rebuild: true }),
      );
      showNotification("Information", text);
    },
  });
}

async function showUsages(runtime: Runtime, operation: "callers" | "references", title: string): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  const folder = findWorkspaceFolder(editor?.document.uri);
  const range = editor?.document.getWordRangeAtPosition(editor.selection.start);
  if (!editor || !folder || !range) throw new Error("Put the cursor on a name, in a file of the workspace.");
  const word = editor.document.getText(range);
  // The position lets the index resolve a call or an import alias, and exclude other definitions with the same name.
  const { text, data, root, warnings } = await runtime.runOperation(folder, operation, {
    symbol: `${editor.document.fileName}::${range.start.line + 1}:${word}`,
  });
  if (data.length === 0) return showNotification("Information", text);
  if (warnings.length) showNotification("Warning", warnings.join(" "));
  const hasMultipleTargets = new Set(data.map(({ target }) => target)).size > 1;
  const selected = await vscode.window.showQuickPick(
    data.map((call) => ({
      call,
      label: escapeUiText(call.caller || "(top level)"),
      description: escapeUiText(
        [`${call.path}:${call.line}`, call.kind, !call.certain && "possible"].filter(Boolean).join(" · "),
      ),
      detail: hasMultipleTargets ? escapeUiText(call.target) : undefined,
    })),
    { title: escapeUiText(`${title} ${word}`), matchOnDescription: true },
  );
  if (selected) await openFileAtLine(root, selected.call.path, selected.call.line);
}

/** With `symbol`, lists what its lens counts. An empty `symbol` is the lens of the whole file. */
async function showDecisions(runtime: Runtime, file: vscode.Uri | undefined, symbol?: string): Promise<void> {
  const folder = findWorkspaceFolder(file);
  if (!file || !folder) throw new Error("Open a file of the workspace first.");
  const data = (await runtime.runOperation(folder, "decisions", { path: file.fsPath })).data.filter(
    (row) =>
      symbol === undefined ||
      (row.symbol === symbol && row.standing === "in force" && !/^(chat|commit):/.test(row.ref)),
  );
  const name = symbol || vscode.workspace.asRelativePath(file);
  if (data.length === 0) return showNotification("Information", `Nothing is remembered about ${name}.`);
  const selected = await vscode.window.showQuickPick(
    data.map(({ ref, title, date, line, remark, standing }) => ({
      ref,
      label: escapeUiText(title),
      detail: escapeUiText(
        [date, standing !== "in force" && standing, ref, line > 1 && `line ${line}`, remark]
          .filter(Boolean)
          .join(" · "),
      ),
    })),
    { title: escapeUiText(`Decisions for ${name}`), matchOnDetail: true },
  );
  if (selected?.ref.startsWith("decision:")) await revealMemory(runtime, folder, selected.ref);
  else if (selected) await openMemory(folder, selected.ref);
}

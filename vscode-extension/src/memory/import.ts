// The Import Memory command: finds instruction files and other agents' conversations, previews them and imports them.
import * as path from "node:path";
import * as vscode from "vscode";
import type { Operations } from "../runtime/operations";
import type { Runtime } from "../runtime/runtime";
import { escapeUiText, getErrorMessage } from "../text";
import { log, showNotification, waitForWalkthrough } from "../ui";
import { pickRepository, type Repository } from "./repositories";

type Source = Operations["memory import"][0];

interface SourceItem extends vscode.QuickPickItem {
  sources?: Source[];
  dialog?: vscode.OpenDialogOptions;
}

const INSTRUCTION_FILES = ["CLAUDE.md", "AGENTS.md", "GEMINI.md"];
const AGENT_LABELS: Record<string, string> = {
  "claude-code": "Claude Code",
  codex: "Codex",
  gemini: "Gemini CLI",
  opencode: "opencode",
  dsh: "DeepSeek Harness",
  hermes: "Hermes",
};
// Two items, because the dialogs of Windows and Linux select either files or directories.
const DIALOG_ITEMS: SourceItem[] = [
  { label: "Markdown directory…", description: "a repository, notes or an export", dialog: { canSelectFolders: true } },
  { label: "Markdown file…", dialog: { canSelectFiles: true } },
];

export async function importMemory(runtime: Runtime, origin: unknown): Promise<void> {
  const repository = await pickRepository(runtime);
  if (!repository) return;
  await waitForWalkthrough(origin);
  const selected = await vscode.window.showQuickPick(findSources(runtime, repository), {
    placeHolder: "Import rules and conversations from",
    ignoreFocusOut: true,
  });
  await waitForWalkthrough(origin);
  const [uri] =
    (selected?.dialog && (await vscode.window.showOpenDialog({ ...selected.dialog, openLabel: "Import" }))) ?? [];
  const sources = uri ? [{ source: "markdown", path: uri.fsPath }] : selected?.sources;
  if (!sources) return;
  const runImports = async (isDryRun: boolean) => {
    const results = [];
    for (const source of sources) {
      const args = { ...source, dry_run: isDryRun };
      const { text, data } = await runtime.runMutation(repository.folder, "memory import", args);
      const label = AGENT_LABELS[source.source]; // A Markdown import names its files itself.
      results.push({ text: label ? `${label}: ${text}` : text, data });
    }
    return {
      text: results.map(({ text }) => text).join("\n"),
      isEmpty: results.every(({ data }) => !formatCounts(data)),
    };
  };
  const preview = await runImports(true);
  if (preview.isEmpty) return showNotification("Information", preview.text);
  const options = { modal: true, detail: escapeUiText(preview.text) };
  if (!(await vscode.window.showInformationMessage("Import these?", options, "Import"))) return;
  const progress = { location: vscode.ProgressLocation.Window, title: "Importing" };
  showNotification("Information", (await vscode.window.withProgress(progress, () => runImports(false))).text);
}

/** Lists the default locations that have something new, then the items that open a dialog. */
async function findSources(runtime: Runtime, { folder, root }: Repository): Promise<SourceItem[]> {
  const candidates: [string, Source][] = [
    ...INSTRUCTION_FILES.map((name): [string, Source] => [name, { source: "markdown", path: path.join(root, name) }]),
    ...Object.entries(AGENT_LABELS).map(([source, label]): [string, Source] => [label, { source }]),
  ];
  const items = await Promise.all(
    candidates.map(async ([label, source]) => {
      const description = await runtime.runOperation(folder, "memory import", { ...source, dry_run: true }).then(
        ({ data }) => formatCounts(data),
        (error: unknown) => log.info(`${label}: ${getErrorMessage(error)}`), // Usually, it does not exist.
      );
      return description ? [{ label, description, sources: [source] }] : [];
    }),
  );
  const found = items.flat();
  const allItem = { label: "All of these", sources: found.flatMap(({ sources }) => sources) };
  const separator = { label: found.length ? "" : "nothing new was found", kind: vscode.QuickPickItemKind.Separator };
  return [...found, ...(found.length > 1 ? [allItem] : []), separator, ...DIALOG_ITEMS];
}

function formatCounts({ counts }: Operations["memory import"][1]): string {
  return Object.entries(counts)
    .filter(([name, count]) => count && / (added|updated|withdrawn)$/.test(name))
    .map(([name, count]) => `${name}: ${count}`)
    .join(", ");
}

// The commands of the Memory view.
import * as path from "node:path";
import * as vscode from "vscode";
import type { NoteDetails } from "../runtime/operations";
import type { Runtime } from "../runtime/runtime";
import { escapeUiText, getErrorMessage, truncateLine } from "../text";
import { findWorkspaceFolder, getSelectedLines, getWorkspaceFolders, registerCommands, showNotification } from "../ui";
import { importMemory } from "./import";
import {
  openAnchoredCode,
  openKnowledgePage,
  openMemory,
  registerNoteFiles,
  registerReadOnlyTabs,
  revealMemory,
} from "./open";
import { pickRepository } from "./repositories";
import { registerReview } from "./review";
import type { MemoryRow } from "./rows";
import { DEFAULT_FILTER, MAX_NOTES, MemoryTree } from "./tree";

const WALKTHROUGH_ID = "afterword.afterword#start";
const GROUPING_STORAGE_KEY = "group by file";
const STATES = ["active", "proposed", "expired", "superseded", "forgotten", "all"];
const KINDS = ["decision", "convention", "preference"];
const FIELD_DESCRIPTIONS = {
  kind: "What sort of note it is",
  reason: "Why it was decided",
  tags: "Labels to filter by, with commas between",
  key: "What it settles, such as retry.attempts. Two notes with one key are a conflict",
  expires: "The last day on which it holds, as YYYY-MM-DD",
};

export function registerMemoryView(runtime: Runtime, state: vscode.Memento): vscode.Disposable {
  const tree = new MemoryTree(runtime);
  const setGrouping = (isByFile: boolean) => {
    tree.setGrouping(isByFile);
    return state.update(GROUPING_STORAGE_KEY, isByFile);
  };
  tree.setGrouping(state.get(GROUPING_STORAGE_KEY, false));

  const keep = (row: MemoryRow) => keepMemory(runtime, row);
  const forget = async ({ folder, ref, label }: MemoryRow) => {
    await runtime.runMutation(folder, "memory forget", { ref });
    showNotification("Information", `Forgot “${label as string}”`, { Undo: () => restoreMemory(runtime, folder, ref) });
  };
  return vscode.Disposable.from(
    tree.view,
    registerNoteFiles(runtime),
    registerReadOnlyTabs(runtime),
    registerReview(runtime),
    runtime.onDidChangeState(({ status }) => vscode.commands.executeCommand("setContext", "afterword.status", status)),
    registerCommands({
      getStarted: async () => {
        // If no Welcome page was open before, VS Code registers walkthroughs during the first call, and shows its own.
        await vscode.commands.executeCommand("workbench.action.openWalkthrough", WALKTHROUGH_ID);
        await vscode.commands.executeCommand("workbench.action.openWalkthrough", WALKTHROUGH_ID);
      },
      "memory.add": async () => {
        const repository = await pickRepository(runtime);
        if (repository) await promptForNote(runtime, repository.folder);
      },
      "memory.search": () => promptForSearch(tree),
      "memory.filter": () => promptForFilter(runtime, tree),
      "memory.clear": () => tree.setFilter(DEFAULT_FILTER),
      "memory.byFile": () => setGrouping(true),
      "memory.byDate": () => setGrouping(false),
      "memory.more": (key: string, limit: number) => tree.setRowLimit(key, limit),
      "memory.refresh": () => runtime.refreshViews(),
      "memory.import": (origin: unknown) => importMemory(runtime, origin),
      "memory.reveal": ({ folder, ref }: MemoryRow) => revealMemory(runtime, folder, ref),
      "memory.open": ({ folder, ref }: MemoryRow) => openMemory(folder, ref),
      "memory.code": ({ folder, ref }: MemoryRow) => openAnchoredCode(runtime, folder, ref),
      "memory.page": openKnowledgePage,
      "memory.reword": (row: MemoryRow) => promptForWording(runtime, row),
      "memory.reanchor": (row: MemoryRow) => promptForAnchor(runtime, row),
      "memory.details": (row: MemoryRow) => editDetails(runtime, row),
      "memory.pin": ({ folder, ref }: MemoryRow) => runtime.runMutation(folder, "memory pin", { ref, off: false }),
      "memory.unpin": ({ folder, ref }: MemoryRow) => runtime.runMutation(folder, "memory pin", { ref, off: true }),
      "memory.confirm": keep,
      "memory.keep": keep,
      "memory.restore": keep,
      "memory.undo": async ({ folder, ref }: MemoryRow) =>
        showNotification("Information", (await runtime.runMutation(folder, "memory undo", { ref })).text),
      "memory.reject": forget,
      "memory.forget": forget,
    }),
  );
}

/** Does nothing for a note or a decision that is already restored, since `memory undo` would forget it again. */
export async function restoreMemory(runtime: Runtime, folder: string, ref: string): Promise<void> {
  if (
    !ref.startsWith("chat:") &&
    (await runtime.runOperation(folder, "memory show", { ref })).data.state !== "forgotten"
  )
    return;
  await runtime.runMutation(folder, "memory undo", { ref });
}

async function keepMemory(runtime: Runtime, { folder, ref, revision }: MemoryRow): Promise<void> {
  const { data } = await runtime.runMutation(folder, "memory keep", { ref, revision });
  if (data.superseded.length === 0) return void vscode.window.setStatusBarMessage("$(check) Kept", 4000);
  const others = await Promise.all(data.superseded.map((ref) => runtime.runOperation(folder, "memory show", { ref })));
  const quoted = [data, ...others.map((other) => other.data)].map(({ text = "" }) => `“${truncateLine(text, 80)}”`);
  showNotification("Information", `${quoted[0]} now replaces ${quoted.slice(1).join(", ")}`);
}

async function promptForWording(runtime: Runtime, { folder, ref }: MemoryRow): Promise<void> {
  const { data } = await runtime.runOperation(folder, "memory show", { ref });
  const value = data.text ?? data.parts?.[0]?.[1] ?? "";
  if (data.revision && value.includes("\n")) return openMemory(folder, data.ref); // An input box has one line.
  await promptUntilSaved({ title: "Reword", prompt: "The new wording", value }, (text) =>
    runtime.runMutation(folder, "memory edit", { ref, text }),
  );
}

/** Offers the code at the cursor, the active file's definitions, that file, and no code. */
async function promptForAnchor(runtime: Runtime, { folder, ref }: MemoryRow): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  if (!editor || !findWorkspaceFolder(editor.document.uri)) throw new Error("Open the file to anchor it to first.");
  const [file, lines] = [editor.document.fileName, getSelectedLines(editor.selection)];
  const outline = await runtime.runOperation(folder, "outline", { path: file }).catch(() => undefined); // Not indexed.
  const selected = await vscode.window.showQuickPick(
    [
      { label: "The code at the cursor", description: `line ${lines[0]}`, anchor: { file, lines: lines.join(":") } },
      { label: "The whole file", anchor: { file } },
      { label: "No code", anchor: { file: "" } },
      ...(outline?.data ?? []).map(({ name, line }) => ({
        label: escapeUiText(name),
        description: `line ${line}`,
        anchor: { file, lines: String(line) },
      })),
    ],
    { title: escapeUiText(`Anchor in ${path.basename(file)}`) },
  );
  if (selected) await runtime.runMutation(folder, "memory edit", { ref, ...selected.anchor });
}

export function promptForNote(
  runtime: Runtime,
  folder: string,
  anchor?: { file: string; lines: string },
): Promise<void> {
  const title = anchor ? `Remember about ${path.basename(anchor.file)}:${anchor.lines.split(":")[0]}` : "Remember";
  const prompt = "A decision, convention or preference. It stays private until you share it.";
  return promptUntilSaved({ title, prompt }, (text) => runtime.runMutation(folder, "remember", { text, ...anchor }));
}

/** If `save` rejects the text, prompts again with the error and the same text. */
async function promptUntilSaved(
  options: vscode.InputBoxOptions,
  save: (text: string) => Promise<unknown>,
): Promise<void> {
  let { prompt, value } = options;
  while ((value = await vscode.window.showInputBox({ ...options, prompt, value, ignoreFocusOut: true }))) {
    try {
      await save(value);
      return void vscode.window.setStatusBarMessage("$(check) Remembered", 4000);
    } catch (error) {
      prompt = escapeUiText(getErrorMessage(error));
    }
  }
}

async function promptForSearch(tree: MemoryTree): Promise<void> {
  const prompt = "Search decisions by their text, file, function or key";
  const words = await vscode.window.showInputBox({ prompt, value: tree.filter.words });
  if (words === undefined) return;
  tree.setFilter({ ...tree.filter, words: words.trim() });
  await vscode.commands.executeCommand("afterword.memory.focus");
}

async function promptForFilter(runtime: Runtime, tree: MemoryTree): Promise<void> {
  const lists = await Promise.all(
    getWorkspaceFolders().map((folder) =>
      runtime.runOperation(folder, "memory list", { ...DEFAULT_FILTER, limit: MAX_NOTES }),
    ),
  );
  const tags = [...new Set(lists.flatMap(({ data }) => data.flatMap((note) => note.tags)))].sort();
  const selected = await vscode.window.showQuickPick(
    [
      ...STATES.map((state) => ({ label: state, filter: { state } })),
      ...tags.map((tag) => ({ label: escapeUiText(`#${tag}`), filter: { state: "active", tag } })),
    ],
    { placeHolder: "Show the notes in this state, or with this tag" },
  );
  if (selected) tree.setFilter({ words: tree.filter.words, ...selected.filter });
}

async function editDetails(runtime: Runtime, { folder, ref }: MemoryRow): Promise<void> {
  const note = (await runtime.runOperation(folder, "memory show", { ref })).data;
  const fields = (Object.keys(FIELD_DESCRIPTIONS) as (keyof NoteDetails)[]).map((label) => {
    const value = [note[label]].flat().join(", ");
    return { label, value, description: escapeUiText(value), detail: FIELD_DESCRIPTIONS[label] };
  });
  const field = await vscode.window.showQuickPick(fields, { placeHolder: "Choose what to change" });
  if (!field) return;
  const value = await (field.label === "kind"
    ? vscode.window.showQuickPick(KINDS)
    : vscode.window.showInputBox({ prompt: field.detail, value: field.value, ignoreFocusOut: true }));
  if (value === undefined) return;
  await runtime.runMutation(folder, "memory edit", {
    ref,
    [field.label]: field.label === "tags" ? value.split(",") : value,
  });
}

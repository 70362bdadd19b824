// Opens a memory or a knowledge page in an editor tab. Notes are editable, through a virtual file system.
import * as path from "node:path";
import * as vscode from "vscode";
import type { Note } from "../runtime/operations";
import type { Runtime } from "../runtime/runtime";
import { escapeUiText, getErrorMessage } from "../text";
import { openFileAtLine, showNotification } from "../ui";

const NOTE_SCHEME = "afterword-note";
const READ_ONLY_SCHEME = "afterword-memory";

/** Encoded in a read-only tab's URI, so that its content can be fetched again after a reload. */
type ReadOnlyTarget = { folder: string } & ({ ref: string } | { page: string });

export async function openMemory(folder: string, ref: string): Promise<void> {
  const name = ref.replace(/[:/]/g, "-");
  const uri = ref.startsWith("note:")
    ? vscode.Uri.from({ scheme: NOTE_SCHEME, path: `/${name}.md`, query: folder })
    : createReadOnlyUri(name, { folder, ref });
  await vscode.window.showTextDocument(uri);
}

/** Opens the turn that stated a memory, else the code of a note, else the memory's own text. */
export async function revealMemory(runtime: Runtime, folder: string, ref: string): Promise<void> {
  const { data, root } = await runtime.runOperation(folder, "memory show", { ref });
  const [location] = data.ref.startsWith("note:") ? (data.locations ?? []) : [];
  if (data.session) await vscode.commands.executeCommand("afterword.openConversation", folder, data.session, data.turn);
  else if (location) await openFileAtLine(root, location.path, location.line);
  else if (ref.startsWith("adr:")) await openFileAtLine(root, ref.slice("adr:".length));
  else await openMemory(folder, data.ref);
}

export async function openAnchoredCode(runtime: Runtime, folder: string, ref: string): Promise<void> {
  const { data, root } = await runtime.runOperation(folder, "memory show", { ref });
  const items = (data.locations ?? []).map((location) => ({
    location,
    label: escapeUiText(location.symbol || path.basename(location.path)),
    description: escapeUiText(`${location.path}:${location.line}`),
  }));
  if (items.length === 0) throw new Error("Its code no longer exists. Re-anchor it, or forget it.");
  const selected = items.length === 1 ? items[0] : await vscode.window.showQuickPick(items);
  if (selected) await openFileAtLine(root, selected.location.path, selected.location.line);
}

export async function openKnowledgePage(folder: string, page: string): Promise<void> {
  const uri = createReadOnlyUri(path.basename(path.join(folder, page)), { folder, page });
  await vscode.commands.executeCommand("markdown.showPreview", uri);
}

export function registerReadOnlyTabs(runtime: Runtime): vscode.Disposable {
  return vscode.workspace.registerTextDocumentContentProvider(READ_ONLY_SCHEME, {
    async provideTextDocumentContent({ query }) {
      const target = JSON.parse(query) as ReadOnlyTarget;
      return "ref" in target
        ? (await runtime.runOperation(target.folder, "memory show", { ref: target.ref })).text
        : (await runtime.runOperation(target.folder, "summarize", { folder: target.page })).data.page;
    },
  });
}

export function registerNoteFiles(runtime: Runtime): vscode.Disposable {
  const changeEmitter = new vscode.EventEmitter<vscode.FileChangeEvent[]>();
  const lastReadNotes = new Map<string, Note>();
  const loadNote = async (uri: vscode.Uri) =>
    (await runtime.runOperation(uri.query, "memory show", { ref: path.basename(uri.path, ".md").replace("-", ":") }))
      .data as Note;
  const encodeNote = (note: Note) => Buffer.from(`${note.text}\n`);
  const rejectOperation = () => {
    throw vscode.FileSystemError.NoPermissions("Notes are added and forgotten in the Memory view.");
  };

  const provider: vscode.FileSystemProvider = {
    onDidChangeFile: changeEmitter.event,
    async stat(uri) {
      if (uri.path === "/") return { type: vscode.FileType.Directory, ctime: 0, mtime: 0, size: 0 };
      const note = await loadNote(uri);
      return { type: vscode.FileType.File, ctime: 0, mtime: Math.floor(note.at * 1000), size: encodeNote(note).length };
    },
    async readFile(uri) {
      const note = await loadNote(uri);
      lastReadNotes.set(uri.toString(), note);
      return encodeNote(note);
    },
    async writeFile(uri, content) {
      const [current, lastRead] = [await loadNote(uri), lastReadNotes.get(uri.toString())];
      // If the text changed elsewhere since it was read, the stale `base` makes the runtime record a conflict.
      const base = lastRead && lastRead.text !== current.text ? lastRead.revision : current.revision;
      const text = new TextDecoder().decode(content).replaceAll("\r\n", "\n").trim();
      if (!text) throw new Error("A note cannot be empty. To remove it, use Forget in the Memory view.");
      const { data } = await runtime
        .runMutation(uri.query, "memory edit", { ref: current.ref, text, base })
        .catch((error: unknown) => Promise.reject(new Error(getErrorMessage(error))));
      if (data.state === "forgotten" || data.state === "superseded")
        showNotification("Warning", `Saved, but this note is ${data.state}, so it is not recalled.`, {
          Restore: () =>
            vscode.commands.executeCommand("afterword.memory.restore", { folder: uri.query, ref: data.ref }),
        });
      lastReadNotes.set(uri.toString(), data);
      if (data.rivals.length)
        showNotification(
          "Warning",
          "This note was also changed elsewhere. Choose a version under Conflicts in the Memory view.",
        );
    },
    watch: () => new vscode.Disposable(() => undefined),
    readDirectory: () => [],
    createDirectory: rejectOperation,
    delete: rejectOperation,
    rename: rejectOperation,
  };
  return vscode.Disposable.from(
    vscode.workspace.registerFileSystemProvider(NOTE_SCHEME, provider, { isCaseSensitive: true }),
    runtime.onDidChangeMemory(() => {
      const openNotes = vscode.workspace.textDocuments.filter(({ uri }) => uri.scheme === NOTE_SCHEME);
      changeEmitter.fire(openNotes.map(({ uri }) => ({ uri, type: vscode.FileChangeType.Changed })));
    }),
  );
}

/** The timestamp makes the URI unique, so that VS Code does not show cached content. */
function createReadOnlyUri(name: string, target: ReadOnlyTarget): vscode.Uri {
  return vscode.Uri.from({
    scheme: READ_ONLY_SCHEME,
    path: `/${name}.md`,
    query: JSON.stringify({ ...target, at: Date.now() }),
  });
}

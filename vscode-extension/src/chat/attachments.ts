// Context for a prompt: the current file, a selection, a mentioned file, an image.
import type * as acp from "@agentclientprotocol/sdk";
import * as path from "node:path";
import * as vscode from "vscode";
import { findWorkspaceFolder, getSelectedLines, openFileAtLine } from "../ui";
import { type Attachment, type Draft, IMAGE_LIMITS_MESSAGE, IMAGE_TYPES, MAX_IMAGE_BYTES } from "./messages";
import { buildSearchGlobs, listMentions, parseLineRange, rankFiles } from "./paths";

const MAX_INLINE_CHARACTERS = 100_000; // Longer text is sent as a link, which the agent can read in parts.

type FileAttachment = Attachment & { uri: string };

/** The active selection, or a link to the active file. Files outside the workspace are never attached implicitly. */
export function getEditorAttachment(): FileAttachment | undefined {
  const notebookUri = vscode.window.activeNotebookEditor?.notebook.uri;
  if (notebookUri && findWorkspaceFolder(notebookUri))
    return { type: "link", label: path.basename(notebookUri.fsPath), uri: notebookUri.toString() };
  const editor = vscode.window.activeTextEditor;
  if (!editor || !findWorkspaceFolder(editor.document.uri)) return undefined;
  const { document, selection } = editor;
  const [label, uri] = [path.basename(document.fileName), document.uri.toString()];
  if (selection.isEmpty) return { type: "link", label, uri };
  const [first, last] = getSelectedLines(selection);
  const location = { label: `${label}:${first}${last > first ? `–${last}` : ""}`, uri: `${uri}#L${first}:${last}` };
  const isLong = document.offsetAt(selection.end) - document.offsetAt(selection.start) > MAX_INLINE_CHARACTERS;
  return isLong ? { type: "link", ...location } : { type: "selection", ...location, text: document.getText(selection) };
}

/** The suggestions for an @-mention. */
export async function findFiles(query: string): Promise<Attachment[]> {
  const excluded = vscode.workspace.getConfiguration("search").get<Record<string, unknown>>("exclude", {});
  const excludedGlobs = Object.keys(excluded).filter((glob) => excluded[glob] === true && !glob.includes("{"));
  const exclude = `{${[...excludedGlobs, "**/.git", "**/.venv", "**/venv", "**/__pycache__"].join(",")}}`;
  const matches = await Promise.all(
    buildSearchGlobs(query).map(async (glob) => vscode.workspace.findFiles(glob, exclude, 500)),
  );
  const openUris = vscode.workspace.textDocuments.map(({ uri }) => uri).filter(findWorkspaceFolder);
  return rankFiles([...openUris, ...matches.flat()].map(createFileAttachment), query, new Set(openUris.map(String)));
}

export async function chooseAttachments(folder: string): Promise<Attachment[]> {
  const options = { canSelectMany: true, defaultUri: vscode.Uri.file(folder), openLabel: "Attach" };
  return Promise.all(((await vscode.window.showOpenDialog(options)) ?? []).map(createFileAttachment).map(loadImage));
}

/** Adds `editorAttachment` and the files that the text mentions but that were not picked, and reads image files. */
export async function completeDraft(draft: Draft, folder: string, editorAttachment?: FileAttachment): Promise<Draft> {
  const isCommand = /^\/[\w-]+(\s|$)/.test(draft.text);
  const mentioned = await Promise.all(listMentions(draft.text).map((paths) => findMentionedFile(paths, folder)));
  // A later attachment replaces an earlier one of the same file, so a mention replaces the editor's link.
  const all = [isCommand ? undefined : editorAttachment, ...mentioned, ...draft.attachments].filter(
    (item) => item !== undefined,
  );
  const unique = new Map(all.map((item) => [item.type === "image" ? item.base64 : item.uri, item]));
  const attachments = await Promise.all([...unique.values()].map(loadImage));
  return { text: draft.text, attachments, editorFile: isCommand ? editorAttachment?.uri : undefined };
}

/** Opens the file of an attachment, at the first line of a selection. */
export async function openAttachment(uri: string): Promise<void> {
  const { fsPath, fragment } = vscode.Uri.parse(uri);
  await openFileAtLine("", fsPath, parseLineRange(fragment)?.[0]);
}

export function isFile(file: string): Thenable<boolean> {
  return vscode.workspace.fs.stat(vscode.Uri.file(file)).then(
    ({ type }) => Boolean(type & vscode.FileType.File),
    () => false,
  );
}

export async function toContentBlock(attachment: Attachment): Promise<acp.ContentBlock> {
  if (attachment.type === "image") return { type: "image", mimeType: attachment.mimeType, data: attachment.base64 };
  const { uri, label } = attachment;
  const text =
    attachment.type === "selection" ? attachment.text : attachment.type === "file" && (await readDocumentText(uri));
  return text ? { type: "resource", resource: { uri, text } } : { type: "resource_link", uri, name: label };
}

/** Pasted text may contain an @ too, so a file outside the workspace is never attached. */
async function findMentionedFile(paths: string[], folder: string): Promise<Attachment | undefined> {
  for (const uri of paths.map((name) => vscode.Uri.file(path.resolve(folder, name)))) {
    if (findWorkspaceFolder(uri) && (await isFile(uri.fsPath))) return createFileAttachment(uri);
  }
  return undefined;
}

/** Converts a file attachment to an image attachment, if the file has an image's extension. */
async function loadImage(attachment: Attachment): Promise<Attachment> {
  if (attachment.type !== "file") return attachment;
  const uri = vscode.Uri.parse(attachment.uri);
  const mimeType = `image/${path.extname(uri.path).slice(1).toLowerCase().replace("jpg", "jpeg")}`;
  if (!IMAGE_TYPES.includes(mimeType)) return attachment;
  if ((await vscode.workspace.fs.stat(uri)).size > MAX_IMAGE_BYTES) throw new Error(IMAGE_LIMITS_MESSAGE);
  const base64 = Buffer.from(await vscode.workspace.fs.readFile(uri)).toString("base64");
  return { type: "image", label: attachment.label, mimeType, base64 };
}

function createFileAttachment(uri: vscode.Uri): FileAttachment {
  return { type: "file", label: vscode.workspace.asRelativePath(uri), uri: uri.toString() };
}

/** Includes unsaved changes. Empty for a binary file, which VS Code refuses to open. */
async function readDocumentText(uri: string): Promise<string | undefined> {
  const location = vscode.Uri.parse(uri);
  const lines = parseLineRange(location.fragment);
  const text = await vscode.workspace.openTextDocument(location.with({ fragment: "" })).then(
    (document) => document.getText(lines && new vscode.Range(lines[0] - 1, 0, lines[1], 0)),
    () => "",
  );
  return text.length <= MAX_INLINE_CHARACTERS ? text : undefined;
}

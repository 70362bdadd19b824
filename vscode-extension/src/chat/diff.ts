// Shows an agent's edit in the diff editor. Both versions are served from memory, since the file may match neither.
import * as path from "node:path";
import * as vscode from "vscode";

const SCHEME = "afterword-diff";
const textsById = new Map<string, string>();

export function registerDiffProvider(): vscode.Disposable {
  return vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    provideTextDocumentContent: ({ query }) => textsById.get(query) ?? "Open this diff again from the chat.",
  });
}

export async function showDiff(file: string, before: string, after: string): Promise<void> {
  const name = path.basename(file); // The file extension selects the language.
  const uris = [before, after].map((text) => {
    const query = crypto.randomUUID();
    textsById.set(query, text);
    return vscode.Uri.from({ scheme: SCHEME, path: `/${name}`, query });
  });
  await vscode.commands.executeCommand("vscode.diff", ...uris, `${name} (agent's edit)`);
}

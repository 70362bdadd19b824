// The repositories of the window. Each has its own memory.
import * as path from "node:path";
import * as vscode from "vscode";
import type { Runtime } from "../runtime/runtime";
import { escapeUiText } from "../text";
import { getWorkspaceFolders } from "../ui";

export interface Repository {
  /** The working directory for its operations: a workspace folder, or the root of a repository inside one. */
  folder: string;
  root: string;
}

export async function listRepositories(runtime: Runtime): Promise<Repository[]> {
  const lists = await Promise.all(
    getWorkspaceFolders().map(async (folder) => {
      const { data } = await runtime.runOperation(folder, "memory repositories", {});
      return data.map((root, index) => ({ folder: index === 0 ? folder : root, root }));
    }),
  );
  // Several workspace folders may be in one repository.
  return lists.flat().filter(({ root }, index, all) => all.findIndex((other) => other.root === root) === index);
}

/** Returns the innermost repository that contains `file`, else the only one, else the user's choice. */
export async function pickRepository(runtime: Runtime, file?: vscode.Uri): Promise<Repository | undefined> {
  const repositories = await listRepositories(runtime);
  if (repositories.length === 0) throw new Error("Open a folder first. Afterword remembers by repository.");
  const owner = file && findOwner(repositories, file);
  if (owner) return owner;
  if (repositories.length === 1) return repositories[0];
  const items = repositories.map((each) => ({
    ...each,
    label: escapeUiText(path.basename(each.root)),
    description: escapeUiText(each.root),
  }));
  return vscode.window.showQuickPick(items, { placeHolder: "Choose a repository", ignoreFocusOut: true });
}

/** Returns the innermost of `repositories` that contains `file`. */
export function findOwner(repositories: Repository[], file: vscode.Uri): Repository | undefined {
  return repositories
    .filter(({ root, folder }) => isInside(file.fsPath, root) || isInside(file.fsPath, folder)) // `root` has no symlinks.
    .sort((left, right) => right.root.length - left.root.length)[0];
}

export function isInside(file: string, directory: string): boolean {
  return (file + path.sep).startsWith(directory + path.sep);
}

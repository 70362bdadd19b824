// The Review Changes command: the output of `afterword review` in a read-only tab, with links.
import * as path from "node:path";
import * as vscode from "vscode";
import type { Runtime } from "../runtime/runtime";
import { getErrorMessage } from "../text";
import { registerCommands } from "../ui";
import { pickRepository } from "./repositories";

const REVIEW_SCHEME = "afterword-review";
const REF_PATTERN = /^\[((?:note|decision|commit|adr):[^\]]+)\]/gm;

export function registerReview(runtime: Runtime): vscode.Disposable {
  const changeEmitter = new vscode.EventEmitter<vscode.Uri>();
  /** The absolute path of each relative path that a review mentions, by the review's folder. */
  const filesByFolder = new Map<string, Map<string, string>>();

  const loadReview = async (folder: string) => {
    const { text, data, root } = await runtime.runOperation(folder, "review", {});
    const rows = [...data.files, ...data.affected, ...data.usually_changed];
    filesByFolder.set(folder, new Map(rows.map((row) => [row.path, path.join(root, row.path)])));
    return text;
  };
  const provideDocumentLinks = (document: vscode.TextDocument) => {
    const [text, folder] = [document.getText(), document.uri.query];
    const createLink = (index: number, label: string, target: vscode.Uri) =>
      new vscode.DocumentLink(
        new vscode.Range(document.positionAt(index), document.positionAt(index + label.length)),
        target,
      );
    const refLinks = [...text.matchAll(REF_PATTERN)].map(({ index, 0: label, 1: ref }) => {
      const query = JSON.stringify([{ folder, ref }]);
      return createLink(index, label, vscode.Uri.parse(`command:afterword.memory.reveal?${encodeURIComponent(query)}`));
    });
    const fileLinks = [...(filesByFolder.get(folder) ?? [])].flatMap(([name, file]) =>
      [...text.matchAll(new RegExp(`(?<!\\S)${name.replace(/\W/g, "\\$&")}(?::(\\d+)|(?!\\S))`, "g"))].map(
        ({ index, 0: label, 1: line }) => createLink(index, label, vscode.Uri.file(file).with({ fragment: line })),
      ),
    );
    return [...refLinks, ...fileLinks];
  };

  return vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(REVIEW_SCHEME, {
      onDidChange: changeEmitter.event,
      provideTextDocumentContent: ({ query }) => loadReview(query).catch(getErrorMessage),
    }),
    vscode.languages.registerDocumentLinkProvider({ scheme: REVIEW_SCHEME }, { provideDocumentLinks }),
    registerCommands({
      // The Source Control view passes its repository.
      review: async (source?: { rootUri?: vscode.Uri }) => {
        const repository = await pickRepository(
          runtime,
          source?.rootUri ?? vscode.window.activeTextEditor?.document.uri,
        );
        if (!repository) return;
        const name = `/Review of ${path.basename(repository.root)}.txt`;
        const uri = vscode.Uri.from({ scheme: REVIEW_SCHEME, path: name, query: repository.folder });
        changeEmitter.fire(uri);
        await vscode.window.showTextDocument(uri);
      },
    }),
  );
}

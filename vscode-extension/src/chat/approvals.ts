// Approval requests that are waiting for the user's answer in the chat view.
import * as vscode from "vscode";
import { findWorkspaceFolder } from "../ui";
import type { ApprovalRequest } from "./messages";

export class ApprovalQueue {
  private readonly resolvers = new Map<ApprovalRequest, (option?: string) => void>();
  private readonly keptUnsaved = new Set<vscode.TextDocument>();
  private lastId = 0;

  constructor(private readonly onChange: () => void) {}

  get pending(): ApprovalRequest[] {
    return [...this.resolvers.keys()];
  }

  /** Resolves to the selected option's id, or to undefined if the request is cancelled. */
  requestApproval(fields: Omit<ApprovalRequest, "id">, signal?: AbortSignal): Promise<string | undefined> {
    const approval = { id: ++this.lastId, ...fields };
    signal?.addEventListener("abort", () => this.resolveApproval(approval.id));
    return new Promise((resolve) => {
      this.resolvers.set(approval, resolve);
      this.onChange();
    });
  }

  resolveApproval(id: number, option?: string): void {
    for (const [approval, resolve] of this.resolvers) {
      if (approval.id === id && this.resolvers.delete(approval)) resolve(option);
    }
    this.onChange();
  }

  cancelAll(): void {
    for (const { id } of this.pending) this.resolveApproval(id);
  }

  /** Harness edits files on disk directly, so buffers must be saved before the prompt. Returns false to cancel it. */
  async offerToSave(folder: string): Promise<boolean> {
    const policy = vscode.workspace.getConfiguration("afterword").get<string>("saveBeforePrompt");
    for (const document of this.keptUnsaved) if (!document.isDirty) this.keptUnsaved.delete(document);
    const dirty = vscode.workspace.textDocuments.filter(
      (document) => document.isDirty && findWorkspaceFolder(document.uri) === folder,
    );
    if (policy === "never" || dirty.every((document) => policy !== "always" && this.keptUnsaved.has(document)))
      return true;
    const names = dirty.map(({ uri }) => vscode.workspace.asRelativePath(uri, false));
    const choice =
      policy === "always"
        ? "save"
        : await this.requestApproval({
            title: `Save ${names.length === 1 ? names.join() : `${names.length} files`} first?`,
            detail: ["The agent reads and edits what is on disk.", ...(names.length > 1 ? names : [])].join("\n"),
            changes: [],
            options: [
              { id: "save", name: "Save and send", primary: true },
              { id: "send", name: "Send without saving", primary: false },
              { id: "cancel", name: "Cancel", primary: false },
            ],
          });
    if (choice === "send") for (const document of dirty) this.keptUnsaved.add(document);
    if (choice !== "save") return choice === "send";
    await Promise.all(dirty.map(async (document) => document.save()));
    return !dirty.some((document) => document.isDirty);
  }
}

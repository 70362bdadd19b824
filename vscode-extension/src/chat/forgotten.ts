// The refs of the memories that were forgotten in this window, which the chat shows with a Restore button.
import type * as acp from "@agentclientprotocol/sdk";
import type * as vscode from "vscode";
import type { Mutation } from "../runtime/runtime";
import type { RuntimeMeta } from "./activity";

const STORAGE_KEY = "forgotten refs";

export class ForgottenRefs {
  private readonly refs: Set<string>;

  constructor(
    private readonly storage: vscode.Memento,
    private readonly onChange: () => void,
  ) {
    this.refs = new Set(storage.get<string[]>(STORAGE_KEY));
  }

  get values(): string[] {
    return [...this.refs];
  }

  /** Follows the changes that are made in any view. */
  handleMutation({ operation, args: { ref }, data }: Mutation): void {
    if (ref) this.setForgotten(ref, operation === "memory forget" || data?.state === "forgotten");
  }

  /** A memory that is recalled again has been restored, for example in a terminal. */
  handleUpdate({ _meta }: acp.SessionUpdate): void {
    for (const { ref } of (_meta?.afterword as RuntimeMeta | undefined)?.recalled ?? []) this.setForgotten(ref, false);
  }

  setForgotten(ref: string, isForgotten: boolean): void {
    if (isForgotten === this.refs.has(ref)) return;
    this.refs[isForgotten ? "add" : "delete"](ref);
    void this.storage.update(STORAGE_KEY, this.values);
    this.onChange();
  }
}

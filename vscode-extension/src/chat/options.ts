// An agent's configuration options, such as its model. The user's choices are applied to each later session.
import type * as acp from "@agentclientprotocol/sdk";
import type * as vscode from "vscode";
import type { ConfigSelector } from "./messages";

export function toSelectors(options: acp.SessionConfigOption[] | null | undefined): ConfigSelector[] {
  return (options ?? []).flatMap((option): ConfigSelector[] => {
    if (option.type !== "select") return [];
    const choices = option.options.flatMap((item) => ("group" in item ? item.options : [item]));
    // A mode may grant permissions, which must not extend to another conversation.
    const isPersistent = option.category === "model" || option.category === "thought_level";
    return [{ id: option.id, name: option.name, value: option.currentValue, options: choices, isPersistent }];
  });
}

export class OptionStore {
  constructor(private readonly storage: vscode.Memento) {}

  async saveChoice(agentName: string, id: string, value: string): Promise<void> {
    await this.storage.update(`option ${agentName} ${id}`, value);
  }

  /** Returns the saved value of `selector`, if the agent still offers it and it is not selected. */
  findChoice(agentName: string, { id, value, options, isPersistent }: ConfigSelector): string | undefined {
    const saved = this.storage.get<string>(`option ${agentName} ${id}`);
    return isPersistent && saved !== value && options.some((option) => option.value === saved) ? saved : undefined;
  }
}

// The status bar item. Indexing progress appears beside it, from the language client.
import * as vscode from "vscode";
import type { Activity } from "./chat/chat";
import type { RuntimeState } from "./chat/messages";

type StatusAppearance = [icon: string, meaning: string, severity?: "warning" | "error"];

const APPEARANCES: Record<Exclude<RuntimeState["status"], "running" | "no folder"> | Activity, StatusAppearance> = {
  starting: ["loading~spin", "is starting"],
  installing: ["loading~spin", "is being installed"],
  missing: ["cloud-download", "needs its runtime", "warning"],
  failed: ["error", "has stopped", "error"],
  idle: ["bookmark", "is ready"],
  working: ["loading~spin", "is working"],
  waiting: ["bell-dot", "is waiting for your answer", "warning"],
};

export function updateStatusBar(item: vscode.StatusBarItem, state: RuntimeState, activity: Activity): void {
  if (state.status === "no folder") return item.hide();
  const [icon, description, severity] = APPEARANCES[state.status === "running" ? activity : state.status];
  item.name = "Afterword";
  item.text = `$(${icon}) Afterword`;
  item.tooltip = `Afterword ${description}`;
  item.accessibilityInformation = { label: item.tooltip };
  item.backgroundColor = severity && new vscode.ThemeColor(`statusBarItem.${severity}Background`);
  item.command = "afterword.askWorkspace";
  item.show();
}

// Converts decisions, notes and conflicts to rows of the Memory view.
import * as path from "node:path";
import * as vscode from "vscode";
import { canForget, type Conflict, type Decision, getMemoryIcon, type Note } from "../runtime/operations";
import { truncateLine } from "../text";

const SOURCE_LABELS = { decision: "conversation", note: "note", adr: "decision record", commit: "commit" };

/** `contextValue` lists the actions that package.json offers on the row. */
export interface TreeRow extends vscode.TreeItem {
  children?: () => TreeRow[] | Promise<TreeRow[]>;
}

export interface MemoryRow extends TreeRow {
  folder: string;
  ref: string;
  /** Set on the rows of a conflict. */
  revision?: string;
}

export function createCommand(name: string, ...args: unknown[]): vscode.Command {
  return { command: `afterword.memory.${name}`, title: "Open", arguments: args };
}

export function createGroup(label: string, children: TreeRow["children"], count?: number, isExpanded = true): TreeRow {
  const { Expanded, Collapsed } = vscode.TreeItemCollapsibleState;
  return { label, children, description: count?.toLocaleString(), collapsibleState: isExpanded ? Expanded : Collapsed };
}

export function createMemoryRow(folder: string, ref: string, text: string, icon = getMemoryIcon(ref)): MemoryRow {
  const [iconPath, command] = [new vscode.ThemeIcon(icon), createCommand("reveal", { folder, ref })];
  return { folder, ref, label: truncateLine(text, 160), tooltip: text, iconPath, command };
}

/** `loadText` returns the text of another memory, for the child rows of replaced and replacing decisions. */
export function createDecisionRow(
  folder: string,
  decision: Decision,
  loadText: (ref: string) => Promise<string>,
): MemoryRow {
  const { ref, kind, text, standing, anchors, pinned } = decision;
  const isInForce = standing === "in force";
  const source = decision.by_agent ? "by an agent" : SOURCE_LABELS[kind];
  const locations = anchors.map(({ path: file, symbol }) => (symbol ? `${symbol} in ${file}` : file));
  const mainAnchor = anchors.find(({ symbol }) => symbol) ?? anchors[0];
  const details = [
    ...Object.entries(decision.context).map(([name, value]) => `${name}: ${truncateLine(value, 300)}`),
    `Standing: ${[standing, decision.standing_detail].filter(Boolean).join("; ")}`,
    `Source: ${[decision.source || source, decision.date].join(", ")}`,
    locations.length && `About: ${locations.slice(0, 6).join(", ")}`,
    decision.key && `Key: ${decision.key}`,
  ];
  const related = [
    ...decision.replaces.map((other) => ["Replaced", other] as const),
    ...(decision.replaced_by ? [["Replaced by", decision.replaced_by] as const] : []),
  ];
  const listRelatedRows = () =>
    Promise.all(
      related.map(async ([relation, other]) =>
        createMemoryRow(folder, other, `${relation}: ${await loadText(other)}`, "history"),
      ),
    );
  const actions = canForget(ref) && [
    kind,
    (kind === "decision" || decision.by_agent) && "confirm",
    "edit",
    pinned ? "unpin" : "pin",
    kind === "decision" ? "reject" : "forget",
  ];
  // The standing precedes the text, because a narrow side bar cuts off the description.
  const label = isInForce ? text : `(${standing}) ${text}`;
  return {
    ...(related.length ? createGroup("", listRelatedRows, undefined, false) : {}),
    ...createMemoryRow(folder, ref, label, !isInForce ? "circle-slash" : pinned ? "pinned" : undefined),
    description: [decision.date, source, mainAnchor && (mainAnchor.symbol || path.basename(mainAnchor.path))]
      .filter(Boolean)
      .join(" · "),
    tooltip: `${text}\n\n${details.filter(Boolean).join("\n")}`,
    contextValue: [...(actions || []), anchors.length && "code"].filter(Boolean).join(" "),
  };
}

/** For the notes that a filter selects, which may be in any state. */
export function createNoteRow(folder: string, note: Note): MemoryRow {
  const actions = {
    active: [note.source === "agent" && "confirm", "edit", note.pinned ? "unpin" : "pin", "forget"],
    proposed: ["confirm", "reject"],
    expired: ["forget"],
    superseded: ["restore"],
    forgotten: ["restore"],
  }[note.state];
  const badges = [note.state !== "active" && note.state, ...note.tags.map((tag) => `#${tag}`)];
  return {
    ...createMemoryRow(folder, note.ref, note.text, note.pinned ? "pinned" : undefined),
    description: [new Date(note.at * 1000).toLocaleDateString("sv"), ...badges].filter(Boolean).join(" · "),
    contextValue: ["note", ...actions].filter(Boolean).join(" "),
  };
}

export function createConflictRow(folder: string, { key, notes }: Conflict): TreeRow {
  const versions = notes.flatMap((note) =>
    [note, ...(key ? [] : note.rivals)].map(({ text, revision }): MemoryRow => {
      const row = createMemoryRow(folder, note.ref, text, "git-compare");
      // A note's tab shows only its current revision, so the rows of competing revisions do not open it.
      return { ...row, revision, contextValue: "keep", command: key ? row.command : undefined };
    }),
  );
  return { ...createGroup(key || "Changed in two places", () => versions), description: "keep one" };
}

/** Returns the cause, and a row that runs the remedy. */
export function createErrorRows(message: string): TreeRow[] {
  const iconPath = new vscode.ThemeIcon("warning");
  if (!message.startsWith("`operation` must be one of"))
    return [
      { label: message, iconPath },
      { label: "Try again", command: createCommand("refresh") },
    ];
  // `afterword.path` takes precedence over the bundled runtime, so installing that would change nothing.
  const remedy = vscode.workspace.getConfiguration("afterword").get("path")
    ? { label: "Update it, or clear the setting afterword.path" }
    : { label: "Install the bundled one", command: { command: "afterword.install", title: "Install" } };
  return [{ label: "The runtime is older than this extension", iconPath }, remedy];
}

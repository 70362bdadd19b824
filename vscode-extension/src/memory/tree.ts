// The Memory view's tree: each repository's conflicts, decisions and knowledge pages.
import * as path from "node:path";
import * as vscode from "vscode";
import {
  canForget,
  type Decision,
  type DecisionCounts,
  type DecisionQuery,
  type FileCount,
  isMemoryRef,
} from "../runtime/operations";
import type { Runtime } from "../runtime/runtime";
import { getErrorMessage } from "../text";
import { listRepositories, type Repository } from "./repositories";
import {
  createCommand,
  createConflictRow,
  createDecisionRow,
  createErrorRows,
  createGroup,
  createMemoryRow,
  createNoteRow,
  type TreeRow,
} from "./rows";

const FIRST_PAGE_SIZE = 20;
const PAGE_GROWTH = 4;
export const MAX_NOTES = 1_000_000;

export interface NoteFilter {
  words: string;
  state: string;
  tag?: string;
}

export const DEFAULT_FILTER: NoteFilter = { words: "", state: "active" };

export class MemoryTree implements vscode.TreeDataProvider<TreeRow> {
  filter = DEFAULT_FILTER;
  private isGroupedByFile = false;
  /** The number of rows to show in each list that the user has extended, by the list's key. */
  private readonly rowLimits = new Map<string, number>();
  private readonly changeEmitter = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changeEmitter.event;
  readonly view = vscode.window.createTreeView("afterword.memory", { treeDataProvider: this });

  constructor(private readonly runtime: Runtime) {
    runtime.onDidChangeMemory(() => this.changeEmitter.fire());
    this.view.onDidChangeVisibility(({ visible }) => visible && this.changeEmitter.fire());
  }

  setFilter(filter: NoteFilter): void {
    const { words, state, tag } = (this.filter = filter);
    const parts = [words && `“${words}”`, state !== "active" && state, tag && `#${tag}`].filter(Boolean);
    this.view.description = parts.join(" · ");
    void vscode.commands.executeCommand("setContext", "afterword.narrowed", parts.length > 0);
    this.rowLimits.clear();
    this.changeEmitter.fire();
  }

  setGrouping(isGroupedByFile: boolean): void {
    this.isGroupedByFile = isGroupedByFile;
    void vscode.commands.executeCommand("setContext", "afterword.byFile", isGroupedByFile);
    this.changeEmitter.fire();
  }

  setRowLimit(key: string, limit: number): void {
    this.rowLimits.set(key, limit);
    this.changeEmitter.fire();
  }

  getTreeItem(row: TreeRow): TreeRow {
    return row;
  }

  async getChildren(row?: TreeRow): Promise<TreeRow[]> {
    if (this.runtime.state.status !== "running") return [];
    try {
      if (row) return (await row.children?.()) ?? [];
      const roots = (await listRepositories(this.runtime)).map((repository) => ({
        ...createGroup(path.basename(repository.root), () => this.getGroups(repository)),
        iconPath: new vscode.ThemeIcon("repo"),
      }));
      return roots.length > 1 ? roots : ((await roots[0]?.children?.()) ?? []);
    } catch (error) {
      return createErrorRows(getErrorMessage(error));
    }
  }

  private async getGroups(repository: Repository): Promise<TreeRow[]> {
    const [{ folder }, { words, state, tag }] = [repository, this.filter];
    if (state !== "active" || tag) return [await this.getFilteredNotes(folder)];
    const [counts, { data: conflicts }] = await Promise.all([
      this.runtime.runOperation(folder, "memory decisions", { words, count: true }),
      this.runtime.runOperation(folder, "memory conflicts", {}),
    ]);
    const { total, kinds } = counts.data as DecisionCounts;
    const [commitCount, decisionCount] = [kinds.commit ?? 0, total - (kinds.commit ?? 0)];
    const emptyRows = words
      ? [{ label: "No decisions match" }]
      : [
          { label: "No decisions yet. Add one…", command: createCommand("add") },
          { label: "Import rules or conversations…", command: createCommand("import") },
        ];
    const listConflicts = () => conflicts.map((conflict) => createConflictRow(folder, conflict));
    const listCommits = () => this.listDecisions(repository, { words, kind: "commit" }, commitCount);
    const listOthers = () => this.listDecisions(repository, { words, no_commits: true }, decisionCount);
    return [
      ...counts.warnings.map((label) => ({ label, tooltip: label, command: createCommand("refresh") })),
      ...(conflicts.length ? [createGroup("Conflicts", listConflicts, conflicts.length)] : []),
      createGroup("Decisions", decisionCount ? listOthers : () => emptyRows, decisionCount),
      ...(commitCount ? [createGroup("Reasons in commits", listCommits, commitCount, Boolean(words))] : []),
      words
        ? createGroup("Related conversations and commits", () => this.searchHistory(folder, words))
        : createGroup("Knowledge pages", () => this.listPages(folder), undefined, false),
    ];
  }

  private async listDecisions(repository: Repository, query: DecisionQuery, total: number): Promise<TreeRow[]> {
    const { folder, root } = repository;
    if (this.isGroupedByFile && query.file === undefined) {
      const { data } = await this.runtime.runOperation(folder, "memory decisions", { ...query, by_file: true });
      const files = data as FileCount[];
      const groups = files.map(({ path: file, count }) => {
        const listRows = () => this.listDecisions(repository, { ...query, file: file && path.join(root, file) }, count);
        return createGroup(file || "No file", listRows, count, files.length <= 3);
      });
      return this.paginate([folder, query, "files"], groups.length, (limit) => groups.slice(0, limit));
    }
    const loadText = async (ref: string) => {
      const { data } = await this.runtime.runOperation(folder, "memory show", { ref });
      return data.text ?? data.title ?? ref;
    };
    return this.paginate([folder, query], total, async (limit) => {
      const { data } = await this.runtime.runOperation(folder, "memory decisions", { ...query, limit });
      return (data as Decision[]).map((decision) => createDecisionRow(folder, decision, loadText));
    });
  }

  private async getFilteredNotes(folder: string): Promise<TreeRow> {
    const { data } = await this.runtime.runOperation(folder, "memory list", { ...this.filter, limit: MAX_NOTES });
    const createRows = (limit: number) => data.slice(0, limit).map((note) => createNoteRow(folder, note));
    return createGroup("Notes", () => this.paginate([folder], data.length, createRows), data.length);
  }

  /** Returns the rows that are shown of a list of `total`, and a row that shows more. */
  private async paginate(
    keyParts: unknown[],
    total: number,
    loadRows: (limit: number) => TreeRow[] | Promise<TreeRow[]>,
  ): Promise<TreeRow[]> {
    const key = JSON.stringify(keyParts);
    const limit = this.rowLimits.get(key) ?? FIRST_PAGE_SIZE;
    const moreRow = {
      label: "Show more",
      description: `${limit.toLocaleString()} of ${total.toLocaleString()}`,
      iconPath: new vscode.ThemeIcon("ellipsis"),
      command: createCommand("more", key, limit * PAGE_GROWTH),
    };
    return [...(await loadRows(limit)), ...(total > limit ? [moreRow] : [])];
  }

  private async searchHistory(folder: string, text: string): Promise<TreeRow[]> {
    const { entries } = (await this.runtime.runOperation(folder, "recall", { text, wide: true })).data;
    const rows = entries
      .filter(({ ref }) => isMemoryRef(ref) && /^(chat|commit):/.test(ref))
      .map(({ ref, title, why }) => ({
        ...createMemoryRow(folder, ref, title),
        tooltip: `${ref}\n${why}`,
        contextValue: canForget(ref) ? "forget" : "",
      }));
    return rows.length ? rows : [{ label: "Nothing matches" }];
  }

  private async listPages(folder: string): Promise<TreeRow[]> {
    const { data, root } = await this.runtime.runOperation(folder, "summarize", { folder: "." });
    return data.folders.map((page) => ({
      label: page === "." ? "Whole repository" : page,
      iconPath: new vscode.ThemeIcon("book"),
      command: createCommand("page", root, page),
    }));
  }
}

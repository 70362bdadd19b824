// Keeps the draft and the queue across a reload. The runtime stores them: VS Code's storage is not redacted or purged.
import * as vscode from "vscode";
import type { Runtime } from "../runtime/runtime";
import { getErrorMessage } from "../text";
import { log } from "../ui";
import type { Draft } from "./messages";

const STORAGE_KEY = "drafts";
const SAVE_DELAY_MS = 200;

interface Snapshot {
  cwd: string;
  sessionId?: string;
  /** The message box's draft, then the queue. */
  drafts: Draft[];
}

export class DraftStore {
  private readonly state: { key: string; isUnsaved: boolean };
  private readonly wasLost: boolean;
  private loading?: Promise<unknown>;
  private isLoaded = false;
  private saving = Promise.resolve();
  private savedSnapshot: unknown[] = [];
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly runtime: Runtime,
    private readonly storage: vscode.Memento,
    private readonly getSnapshot: () => Snapshot,
  ) {
    this.state = storage.get(STORAGE_KEY, { key: crypto.randomUUID(), isUnsaved: false });
    this.wasLost = this.state.isUnsaved;
  }

  /** Calls `restore` once for each window. `wasLost` is true if the last window had drafts that were not stored. */
  loadOnce(restore: (drafts: Draft[], wasLost: boolean) => void): void {
    this.loading ??= this.runtime
      .sendRequest<{ drafts: Draft[] | null }>("_afterword/load_drafts", {
        cwd: this.getSnapshot().cwd,
        key: this.state.key,
      })
      .then(({ drafts }) => {
        this.isLoaded = true;
        restore(drafts ?? [], this.wasLost);
      })
      .catch((error: unknown) => {
        this.loading = undefined;
        log.warn(`The drafts were not loaded: ${getErrorMessage(error)}`);
      });
  }

  scheduleSave(): void {
    this.timer ??= setTimeout(() => {
      this.saving = this.saving.then(() => {
        this.timer = undefined;
        return this.save();
      });
    }, SAVE_DELAY_MS);
  }

  private async save(): Promise<void> {
    const { cwd, sessionId, drafts } = this.getSnapshot();
    const snapshot = [cwd, sessionId, ...drafts]; // Drafts are immutable, so they are compared by identity.
    if (
      snapshot.length === this.savedSnapshot.length &&
      snapshot.every((item, index) => item === this.savedSnapshot[index])
    )
      return;
    const isEmpty = drafts.every(({ text, attachments }) => !text && !attachments.length);
    if (isEmpty && !this.isLoaded) return;
    const params = { cwd, sessionId, key: this.state.key, drafts: isEmpty ? [] : drafts.map(omitSelectedText) };
    try {
      if (!this.isLoaded) throw new Error("saving would replace the stored drafts, which are not loaded yet.");
      const { saved } = await this.runtime.sendRequest<{ saved: boolean }>("_afterword/save_drafts", params);
      [this.state.isUnsaved, this.savedSnapshot] = [!saved, snapshot];
    } catch (error) {
      this.state.isUnsaved = !isEmpty;
      log.warn(`The drafts were not saved: ${getErrorMessage(error)}`);
    }
    await this.storage.update(STORAGE_KEY, this.state);
  }
}

/** A selection is stored as its range, because redaction would change its code. */
function omitSelectedText(draft: Draft): Draft {
  return {
    ...draft,
    attachments: draft.attachments.map((item) =>
      item.type === "selection" ? { type: "file", label: item.label, uri: item.uri } : item,
    ),
  };
}

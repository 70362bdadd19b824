// The prompts that wait for a turn to end. Does not import `vscode`, so that it can be unit-tested.
import type { Draft } from "./messages";

export class PromptQueue {
  readonly entries: { draft: Draft; isPaused: boolean }[] = [];

  add(draft: Draft, isPaused = false): void {
    this.entries.push({ draft, isPaused });
  }

  /** For after a stop or a failure, since the waiting prompts assume that the turn completed. */
  pauseAll(): void {
    for (const entry of this.entries) entry.isPaused = true;
  }

  resumeFrom(index: number): void {
    for (const entry of this.entries.slice(index)) entry.isPaused = false;
  }

  remove(index: number): Draft | undefined {
    return index < 0 ? undefined : this.entries.splice(index, 1)[0]?.draft;
  }

  /** Removes and returns the first prompt that is not paused. */
  takeNext(): Draft | undefined {
    return this.remove(this.entries.findIndex(({ isPaused }) => !isPaused));
  }
}

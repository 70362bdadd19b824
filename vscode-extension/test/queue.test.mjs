import assert from "node:assert/strict";
import { test } from "node:test";
import { PromptQueue } from "../src/chat/queue.ts";

test("paused prompts wait while later ones are sent, until they are resumed", () => {
  const queue = new PromptQueue();
  for (const draft of ["delete", "tidy"]) queue.add(draft);
  queue.pauseAll();
  queue.add("correction");
  assert.deepEqual([queue.takeNext(), queue.takeNext()], ["correction", undefined]);
  queue.resumeFrom(1);
  assert.deepEqual([queue.takeNext(), queue.takeNext()], ["tidy", undefined]);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { describeFailure } from "../src/chat/failures.ts";

test("a traceback is reduced to the exit and its cause, and remains as details", () => {
  const message = "Afterword exited with status 1.\nTraceback:\n  File a.py\nModuleNotFoundError: No module named x";
  const { text, details } = describeFailure({ message });
  assert.equal(text, "Afterword exited with status 1. ModuleNotFoundError: No module named x");
  assert.equal(details, message);
});

test("the SDK's generic message is replaced by its details", () => {
  assert.equal(
    describeFailure({ message: "Internal error", data: { details: "No such model" } }).text,
    "No such model",
  );
});

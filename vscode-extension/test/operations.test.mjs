import assert from "node:assert/strict";
import { test } from "node:test";
import { canForget, isMemoryRef } from "../src/runtime/operations.ts";

const REFS = ["note:1a", "decision:4d", "chat:2b", "commit:3c", "adr:docs/1.md", "note::Title", "src/note.py::save"];

test("a symbol is not a memory ref, even in a file named note", () => {
  assert.deepEqual(REFS.filter(isMemoryRef), REFS.slice(0, 5));
});

test("only notes, decisions and conversations can be forgotten", () => {
  assert.deepEqual(REFS.filter(isMemoryRef).filter(canForget), ["note:1a", "decision:4d", "chat:2b"]);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { Transcript } from "../src/chat/transcript.ts";

const createChunk = (role, text, messageId) => ({
  sessionUpdate: `${role}_chunk`,
  content: { type: "text", text },
  messageId,
});
const createCall = (fields) => ({ sessionUpdate: "tool_call", toolCallId: "1", ...fields });
const DIFF = { type: "diff", path: "/shop/money.py", oldText: "a\r\nb\r\n", newText: "a\nc\nd\n" };

function replay(...updates) {
  const transcript = new Transcript("/shop");
  for (const update of updates) transcript.applyUpdate(update);
  return transcript;
}

test("chunks are joined only within one message", () => {
  const { turns } = replay(
    createChunk("user_message", "Why ", "u1"),
    createChunk("user_message", "round?", "u1"),
    createChunk("agent_thought", "Hm."),
    createChunk("agent_message", "To ", "a1"),
    createChunk("agent_message", "cents.", "a1"),
    createChunk("agent_message", "Done.", "a2"),
    createChunk("user_message", "Thanks", "u2"),
  );
  assert.deepEqual(
    turns.map(({ prompt, parts }) => [prompt, ...parts.map(({ type, text }) => `${type}: ${text}`)]),
    [["Why round?", "thought: Hm.", "answer: To cents.", "answer: Done."], ["Thanks"]],
  );
});

test("a tool call update keeps the fields that it omits, and increments the turn's version", () => {
  const transcript = replay(createCall({ title: "Read", locations: [{ path: "/shop/a.py", line: 3 }] }));
  const [{ version, parts }] = transcript.turns;
  transcript.applyUpdate(createCall({ sessionUpdate: "tool_call_update", status: "completed" }));
  assert.deepEqual(
    parts.map(({ title, status, locations }) => [title, status, locations]),
    [["Read", "completed", [{ path: "a.py", line: 3 }]]],
  );
  assert.ok(transcript.turns[0].version > version);
});

test("a tool call id that is reused in a later turn is a new call", () => {
  const { turns } = replay(
    createCall({ title: "Read" }),
    createChunk("user_message", "Next"),
    createCall({ title: "Run" }),
  );
  assert.deepEqual(
    turns.map(({ parts }) => parts[0].title),
    ["Read", "Run"],
  );
});

test("a diff is summarized without its line ending changes", () => {
  const transcript = replay(createCall({ status: "completed", content: [DIFF] }));
  const [{ id, ...summary }] = transcript.turns[0].parts[0].changes;
  assert.deepEqual(summary, { name: "money.py", added: 2, removed: 1, preview: ["-b", "+c", "+d"] });
  assert.equal(transcript.diffs.get(id), DIFF);
});

test("a call that is unfinished at the end of its turn has failed", () => {
  const transcript = replay(createCall({ status: "in_progress", content: [DIFF] }));
  const [turn] = transcript.turns;
  transcript.endTurn(turn);
  assert.equal(turn.parts[0].status, "failed");
});

test("long tool output keeps its start and its end", () => {
  const content = [{ type: "content", content: { type: "text", text: "a".repeat(4000) + "z".repeat(4000) } }];
  assert.equal(
    replay(createCall({ content })).turns[0].parts[0].output,
    `${"a".repeat(3000)}\n[…]\n${"z".repeat(3000)}`,
  );
});

test("a recall is displayed after its warnings, and not as a tool call", () => {
  const afterword = { recalled: [{ ref: "note:1" }], warnings: ["Still indexing."] };
  const { turns } = replay(createCall({ title: "Still indexing. Recalled 1 note on `tax`", _meta: { afterword } }));
  assert.deepEqual(turns[0].parts, [
    { type: "warning", text: "Still indexing." },
    { type: "memory", stage: "recalled", summary: "Recalled 1 note on tax", items: afterword.recalled },
  ]);
});

test("a repeated warning is displayed once, and a plan replaces the previous plan", () => {
  const warning = { sessionUpdate: "notice", severity: "warning", title: "No model." };
  const entries = [{ content: "Round down", status: "completed" }];
  const { turns } = replay(warning, { sessionUpdate: "plan", entries: [] }, warning, {
    sessionUpdate: "plan",
    entries,
  });
  assert.deepEqual(turns[0].parts, [
    { type: "warning", text: "No model.", remedy: undefined },
    { type: "plan", entries },
  ]);
});

test("a delivery names the call that it follows, and a kept decision can be explained", () => {
  const afterword = { recalled: [{ ref: "note:1" }], trigger: { toolCallId: "1", subagent: "" } };
  const kept = [{ ref: "decision:2", text: "Use cents." }];
  const [, delivered, keptPart] = replay(
    createCall({ title: "Read pay.py" }),
    createCall({ toolCallId: "2", title: "Afterword: Recalled 1 decision on `pay.py`", _meta: { afterword } }),
    { sessionUpdate: "notice", severity: "info", title: "Kept", _meta: { afterword: { kept } } },
  ).turns[0].parts;
  assert.deepEqual([delivered.stage, delivered.summary], ["delivered", "Delivered 1 decision after “Read pay.py”"]);
  assert.deepEqual([keptPart.stage, keptPart.items[0].title], ["kept", "Use cents."]);
  assert.match(keptPart.items[0].why, /states it as a decision/);
});

test("a restored turn has its attachments, its diff, and its error's remedy", () => {
  const transcript = new Transcript("/shop");
  const error = { message: "Wrong key", data: { afterword: { remedy: "set_key" } } };
  const updates = [createCall({ status: "completed", content: [DIFF] })];
  transcript.restoreTurn("s", { id: 7, prompt: "Fix", attachments: [{ label: "a.png" }], updates, error });
  transcript.restoreTurn("s", { id: 8, prompt: "Again", updates: [], outcome: "interrupted" });
  const [first, second] = transcript.turns;
  assert.deepEqual([first.attachments, first.parts[0].changes[0].added], [[{ label: "a.png" }], 2]);
  assert.deepEqual(first.parts[1], { type: "error", text: "Wrong key", details: "", remedy: "set_key" });
  assert.equal(second.parts[0].text, "This turn did not finish.");
});

test("an undo number belongs to the last turn of the open session that has it", () => {
  const transcript = new Transcript("/shop");
  for (const [sessionId, undoNumber] of [
    ["old", 1],
    ["s", 3],
    ["s", 1],
    ["s", 2],
    ["s", 2],
    ["s", null],
  ])
    transcript.restoreTurn(sessionId, { prompt: "Edit", updates: [], undoNumber });
  transcript.setUndoActions(
    "s",
    [1, 2, 3].map((turn) => ({ turn, undone: turn === 1 })),
  );
  assert.deepEqual(
    transcript.turns.map(({ undoAction }) => undoAction ?? ""),
    ["", "", "redo", "", "undo", ""],
  );
});

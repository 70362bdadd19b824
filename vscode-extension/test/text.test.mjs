import assert from "node:assert/strict";
import { test } from "node:test";
import { escapeUiText, getErrorMessage, getLastErrorLine, truncateLine } from "../src/text.ts";

test("an error message includes the ACP SDK's details", () => {
  const error = Object.assign(new Error("Internal error"), { data: { details: "no key" } });
  assert.equal(getErrorMessage(error), "Internal error: no key");
  assert.equal(getErrorMessage(Object.assign(error, { data: { details: {} } })), "Internal error");
  assert.equal(getErrorMessage("thrown string"), "thrown string");
});

test("the last error line skips blank lines and pip's notices", () => {
  const error = new Error("Command failed\r\nERROR: No matching distribution\r\n\r\n[notice] Update pip\r\n");
  assert.equal(getLastErrorLine(error), "ERROR: No matching distribution");
});

test("links and icons are escaped with a zero-width space", () => {
  assert.equal(escapeUiText("[run](command:quit) $(zap) f(x)"), "[run]\u200b(command:quit) $\u200b(zap) f(x)");
});

test("a line is truncated only when it exceeds the maximum length", () => {
  assert.equal(truncateLine(" one\n\ttwo ", 7), "one two");
  assert.equal(truncateLine("one two", 6), "one t…");
});

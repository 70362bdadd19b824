import assert from "node:assert/strict";
import { test } from "node:test";
import { buildSearchGlobs, listMentions, listPathCandidates, rankFiles } from "../src/chat/paths.ts";

const rankLabels = (labels, query, openLabels = []) =>
  rankFiles(
    labels.map((label) => ({ label, uri: label })),
    query,
    new Set(openLabels),
  ).map(({ label }) => label);

test("search globs ignore letter case and replace glob syntax with a wildcard", () => {
  assert.deepEqual(buildSearchGlobs("[Id]*订"), ["**/*?[iI][dD]??订*", "**/*?[iI][dD]??订*/**"]);
  assert.deepEqual(buildSearchGlobs(""), ["**"]);
});

test("files are ranked by being open, then by name prefix, then by length", () => {
  const labels = ["tax/long.py", "tax/a.py", "billing/Tax.py", "billing/old/syntax.py", "cart.py", "tax/a.py"];
  assert.deepEqual(rankLabels(labels, "TAX", ["billing/old/syntax.py", "cart.py"]), [
    "billing/old/syntax.py",
    "billing/Tax.py",
    "tax/a.py",
    "tax/long.py",
  ]);
});

test("at most eight files are suggested", () => {
  assert.deepEqual(rankLabels([..."abcdefghij"], ""), [..."abcdefgh"]);
});

test("path candidates start at each preceding word, longest first", () => {
  assert.deepEqual(listPathCandidates('at "old ', "a.py"), ['at "old a.py', '"old a.py', "old a.py", "a.py"]);
  assert.deepEqual(listPathCandidates("", "a.py"), ["a.py"]);
});

test("a typed mention may end in punctuation, and an email address is not a mention", () => {
  assert.deepEqual(listMentions("Compare @web/cart.js with (@util.py). Ask me@shop.example"), [
    ["web/cart.js"],
    ["util.py).", "util.py"],
  ]);
});

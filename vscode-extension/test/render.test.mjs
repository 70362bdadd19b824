import assert from "node:assert/strict";
import { test } from "node:test";
import { parseFileTarget, renderMarkdown } from "../webview/render.ts";

const listFileLinks = (text) => [...renderMarkdown(text).matchAll(/data-file="([^"]*)"/g)].map((match) => match[1]);

test("raw HTML and command links stay text, and images are not loaded", () => {
  assert.equal(renderMarkdown("<img src=x>"), "<p>&lt;img src=x&gt;</p>\n");
  assert.equal(renderMarkdown("[run](command:workbench.quit)"), "<p>[run](command:workbench.quit)</p>\n");
  assert.doesNotMatch(renderMarkdown("![pixel](http://127.0.0.1:9/p.png)"), /<img/);
  assert.doesNotMatch(renderMarkdown("```\n<script>\n```"), /<script/);
});

test("a URL is linked and a bare file name is not", () => {
  assert.match(renderMarkdown("https://docs.example/a"), /<a href="https:\/\/docs\.example\/a"/);
  assert.equal(renderMarkdown("setup.py"), "<p>setup.py</p>\n");
});

test("source locations in code are linked whole", () => {
  const locations = ["订单/till.py:5", "app/(shop)/[id]/page.tsx:1", "C:\\src\\a.py:2"];
  assert.deepEqual(listFileLinks(`\`\`\`\n${locations.join(" ")} at 10:30\n\`\`\``), locations);
});

test("a link's target is decoded, and code in its label is not linked again", () => {
  assert.deepEqual(listFileLinks("[`a.py:4`](old%20billing/a.py#L4)"), ["old billing/a.py#L4"]);
});

test("code is highlighted only up to the size limit", () => {
  assert.match(renderMarkdown("```python\npass\n```"), /hljs-keyword/);
  assert.doesNotMatch(renderMarkdown(`\`\`\`python\n${"pass\n".repeat(4001)}\`\`\``), /hljs-keyword/);
});

test("a file target is parsed into a path and a line", () => {
  assert.deepEqual(parseFileTarget("file:///src/a.py#L4-L9"), { path: "/src/a.py", line: 4 });
  assert.deepEqual(parseFileTarget("C:\\a.py:2:7"), { path: "C:\\a.py", line: 2 });
  assert.deepEqual(parseFileTarget("a.py"), { path: "a.py", line: null });
  assert.equal(parseFileTarget("command:quit"), undefined);
});

test("source locations in prose are linked, and times and hosts are not", () => {
  const text =
    "See conf.py:4, **src/a_b.py:5** and `Makefile:3` (.env:2), at 10:30 on localhost:80 or example.com:443.";
  assert.deepEqual(listFileLinks(text), ["conf.py:4", "src/a_b.py:5", "Makefile:3", ".env:2"]);
  assert.deepEqual(listFileLinks("[see a.py:4](https://docs.example/b.py:5) https://docs.example/c.py:6"), []);
});

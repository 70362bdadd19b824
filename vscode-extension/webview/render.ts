// Renders an agent's Markdown as HTML. Raw HTML is escaped, images are disabled, and links go to web URLs or files only.
import hljs from "highlight.js/lib/common";
import MarkdownIt from "markdown-it";

const MAX_HIGHLIGHT_CHARACTERS = 20_000;
const WEB_URL = /^https?:\/\//i;
const FILE_TARGET = /^(?:file:\/\/)?((?:[a-z]:)?[^:#?]+)(?:(?::|#L)(\d+)[-:L\d]*)?$/i;
// Names in any script, and the `[id]` and `(group)/` directories of web frameworks.
const PATH_CHARACTER = String.raw`[\p{L}\p{M}\p{N}_./\\@+$-]`;
const PATH = String.raw`(?:[a-z]:(?=\\))?(?:${PATH_CHARACTER}|\[[\w.]+\]|\(\w+\)/){1,200}`;
// A name without an extension must be a known one, since `localhost:3000` and `12:30` have the same form.
const BARE_NAME = String.raw`(?:${PATH}[/\\])?(?:[a-z]+file|README|LICENSE|BUILD|CODEOWNERS|\.[a-z]\w{1,20})`;
const HOST = String.raw`[\w.-]{1,200}\.(?:com|org|net|io|dev|local|internal):`;
const SOURCE_LOCATION = new RegExp(
  String.raw`(?<!${PATH_CHARACTER}|:)(?!${HOST})(?:${PATH}\.[a-z]\w{0,9}|${BARE_NAME}):\d+`,
  "giu",
);

const markdown = new MarkdownIt({ html: false, linkify: true }).disable("image");
const { escapeHtml } = markdown.utils;
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false }); // Otherwise `setup.py` would be linked as a URL.
markdown.validateLink = (target) => WEB_URL.test(target) || FILE_TARGET.test(target);

const linkSourceLocations = (text: string) =>
  escapeHtml(text).replace(SOURCE_LOCATION, '<a href="#" data-file="$&">$&</a>');

markdown.renderer.rules.link_open = (tokens, index) => {
  const target = String(tokens[index]?.attrGet("href"));
  const attribute = escapeHtml(WEB_URL.test(target) ? target : markdown.utils.lib.mdurl.decode(target));
  return `<a ${WEB_URL.test(target) ? "href" : 'href="#" data-file'}="${attribute}" title="${attribute}">`;
};
const renderText = (tokens: { type: string; content: string }[], index: number) => {
  const text = tokens[index]?.content ?? "";
  if (!/:\d/.test(text)) return escapeHtml(text);
  // A nested link would replace the outer one.
  const isInLink = tokens.slice(0, index).findLast(({ type }) => type.startsWith("link_"))?.type === "link_open";
  return (isInLink ? escapeHtml : linkSourceLocations)(text);
};
markdown.renderer.rules.text = renderText;
markdown.renderer.rules.code_inline = (tokens, index) => `<code>${renderText(tokens, index)}</code>`;
markdown.renderer.rules.fence = markdown.renderer.rules.code_block = (tokens, index) => {
  const [code, language] = [tokens[index]?.content ?? "", tokens[index]?.info.trim().split(/\s/)[0] ?? ""];
  const canHighlight = hljs.getLanguage(language) && language !== "text" && code.length <= MAX_HIGHLIGHT_CHARACTERS;
  const html = canHighlight ? hljs.highlight(code, { language }).value : linkSourceLocations(code);
  const copyButton =
    '<button class="icon" data-copy title="Copy" aria-label="Copy"><i class="codicon codicon-copy"></i></button>';
  return `<div class="code ${canHighlight ? "" : "wrapped"}">${copyButton}<pre><code>${html}</code></pre></div>`;
};

export function renderMarkdown(text: string): string {
  return markdown.render(text);
}

/** Parses `path`, `path:LINE` or `path#LLINE`. */
export function parseFileTarget(target: string): { path: string; line: number | null } | undefined {
  const [, path, line] = FILE_TARGET.exec(target) ?? [];
  return path ? { path, line: Number(line) || null } : undefined;
}

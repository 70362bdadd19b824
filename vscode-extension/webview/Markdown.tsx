// Displays an agent's Markdown, and handles clicks on its file links and copy buttons.
import { useMemo } from "preact/hooks";
import { findTurnId, sendRequest } from "./host";
import { parseFileTarget, renderMarkdown } from "./render";

const MAX_PATH_LENGTH = 260;

export function Markdown({ text }: { text: string }) {
  const html = useMemo(() => renderMarkdown(text), [text]);
  return <div class="markdown" onClick={handleClick} dangerouslySetInnerHTML={{ __html: html }} />;
}

function handleClick(event: MouseEvent): void {
  const target = (event.target as Element).closest<HTMLElement>("[data-file], [data-copy]");
  if (!target) return;
  event.preventDefault();
  event.stopPropagation();
  const location = parseFileTarget(target.dataset.file ?? "");
  if (location)
    sendRequest("openFile", { ...location, precedingText: getPrecedingText(target), turnId: findTurnId(target) });
  else sendRequest("copy", target.nextElementSibling?.textContent ?? "");
}

/** The text before `link` on its line. Contains the start of a path that has spaces. */
function getPrecedingText(link: Element): string {
  const range = new Range();
  range.setStartBefore(link.parentElement ?? link);
  range.setEndBefore(link);
  return /.*$/.exec(range.toString().slice(-MAX_PATH_LENGTH))?.[0] ?? "";
}

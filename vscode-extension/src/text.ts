// Formatting of text and errors for display. Does not import `vscode`, so that it can be unit-tested.

export function getErrorMessage(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // Agents built on the ACP SDK report "Internal error", with the cause in `data.details`.
  const details = (error as { data?: { details?: unknown } }).data?.details;
  return typeof details === "string" ? `${error.message}: ${details}` : error.message;
}

/** pip and python_environment.py both print the cause of a failure last. */
export function getLastErrorLine(error: unknown): string {
  const lines = getErrorMessage(error)
    .split("\n")
    .map((line) => line.trim());
  return lines.findLast((line) => line && !line.startsWith("[notice]")) ?? "";
}

/** Stops notifications from rendering `[text](command:…)` as a link, and quick picks from rendering `$(name)` as an icon. */
export function escapeUiText(text: string): string {
  return text.replaceAll("](", "]\u200b(").replaceAll("$(", "$\u200b(");
}

/** Collapses whitespace, and truncates to `maxLength` characters including the ellipsis. */
export function truncateLine(text: string, maxLength: number): string {
  const line = text.replace(/\s+/g, " ").trim();
  return line.length > maxLength ? `${line.slice(0, maxLength - 1)}…` : line;
}

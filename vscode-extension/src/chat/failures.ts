// Reduces a failure to one line of cause and a remedy. Does not import `vscode`, so that it can be unit-tested.
import type { Failure, Remedy } from "./messages";

const INVALID_PARAMS = -32602;

/** A JSON-RPC error, with the runtime's additions. */
export interface PromptError {
  code?: number;
  message: string;
  data?: { details?: unknown; afterword?: { remedy?: Remedy; turn?: number } } | null;
}

/** Whether the prompt was rejected before the agent worked on it. */
export function isRefusal({ code }: PromptError): boolean {
  return code === INVALID_PARAMS;
}

export function describeFailure({ message, data }: PromptError): Failure {
  // Agents built on the ACP SDK report "Internal error", with the cause in `data.details`.
  const output = (typeof data?.details === "string" ? data.details : message).trim();
  const [first = "", ...rest] = output.split("\n");
  // A process's output follows the line about its exit, and a traceback ends with its cause.
  const cause = rest.findLast((line) => /error\b|exception\b|^afterword:/i.test(line))?.trim();
  return {
    text: [first, cause?.slice(0, 200)].filter(Boolean).join(" "),
    details: rest.length ? output : "",
    remedy: data?.afterword?.remedy,
  };
}

// Messaging between the webview and the extension.
import { useEffect } from "preact/hooks";
import type { WebviewRequests, WebviewMessage } from "../src/chat/messages";

const host = acquireVsCodeApi();

export function sendRequest<Name extends keyof WebviewRequests>(name: Name, payload: WebviewRequests[Name]): void {
  host.postMessage({ name, payload });
}

/** Only the first render's `onMessage` is registered, so it must read state through setter callbacks. */
export function useMessages(onMessage: (message: WebviewMessage) => void): void {
  useEffect(() => {
    const listener = ({ data }: MessageEvent<WebviewMessage>) => onMessage(data);
    window.addEventListener("message", listener);
    return () => window.removeEventListener("message", listener);
  }, []);
}

/** The id of the turn that contains `element`. */
export function findTurnId(element: Element): number | undefined {
  return Number(element.closest("article")?.dataset.turnId) || undefined;
}

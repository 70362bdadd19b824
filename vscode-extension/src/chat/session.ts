// One ACP session in one runtime process.
import type * as acp from "@agentclientprotocol/sdk";
import { setImmediate } from "node:timers/promises";
import type { RuntimeProcess } from "../runtime/process";
import { getErrorMessage } from "../text";
import type { SessionReference } from "./history";

export interface Session {
  process: RuntimeProcess;
  id: string;
  agentName: string;
  isBuiltIn: boolean;
  supportsImages: boolean;
  configOptions?: acp.SessionConfigOption[] | null;
  /** Why the session in the reference was not loaded, if loading it failed. */
  loadError?: string;
}

/**
 * Loads the session of `reference` if it belongs to the process's agent. Otherwise creates one.
 * A new session inherits the recording switch of the one before it.
 */
export async function openSession(process: RuntimeProcess, reference: SessionReference): Promise<Session> {
  const capabilities = (await process.initialize()).agentCapabilities;
  const { agent: agentName, builtIn } = capabilities?._meta?.afterword as { agent: string; builtIn: boolean };
  const supportsImages = capabilities?.promptCapabilities?.image ?? false;
  const fields = { process, agentName, isBuiltIn: builtIn, supportsImages };
  const params: acp.NewSessionRequest = { cwd: reference.folder, mcpServers: [] };
  let loadError: string | undefined;
  if (reference.sessionId && (reference.agentName ?? agentName) === agentName) {
    try {
      const request = process.agent.request("session/load", { ...params, sessionId: reference.sessionId });
      return { ...fields, id: reference.sessionId, configOptions: (await afterPendingUpdates(request))?.configOptions };
    } catch (error) {
      loadError = getErrorMessage(error);
    }
  }
  params._meta = { afterword: { continues: reference.openedSessionId ?? reference.sessionId } };
  const { sessionId, configOptions } = await process.agent.request("session/new", params);
  return { ...fields, id: sessionId, configOptions, loadError };
}

/** The SDK can deliver a response a few microtasks before the updates that preceded it. */
export function afterPendingUpdates<Response>(response: Promise<Response>): Promise<Response> {
  return response.finally(() => setImmediate());
}

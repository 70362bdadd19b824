// The conversations of every agent, and their stored turns.
import * as path from "node:path";
import * as vscode from "vscode";
import type { Runtime } from "../runtime/runtime";
import { escapeUiText, getErrorMessage } from "../text";
import { findWorkspaceFolder, getWorkspaceFolders, log } from "../ui";
import type { StoredTurn } from "./transcript";

/** Identifies a conversation to reopen. Holds no conversation text: VS Code's storage is not redacted or purged. */
export interface SessionReference {
  folder: string;
  /** The last session that received a prompt. */
  sessionId?: string;
  /** The agent that can continue `sessionId`. */
  agentName?: string;
  /** The sessions before `sessionId`, if the agent has changed during the conversation. */
  earlierSessionIds?: string[];
  /** The last session that was opened, even without a prompt. The next one inherits its recording switch. */
  openedSessionId?: string;
}

interface ConversationInfo {
  session: string;
  directory: string;
  agent: string;
  title: string;
  /** Seconds since the epoch. */
  updated: number;
}

export function loadTranscript(runtime: Runtime, cwd: string, sessionId: string) {
  return runtime.sendRequest<{ title: string | null; turns: StoredTurn[] }>("_afterword/transcript", {
    cwd,
    sessionId,
  });
}

export async function pickConversation(runtime: Runtime): Promise<SessionReference | undefined> {
  const options = { placeHolder: "Reopen a conversation", matchOnDescription: true };
  return (await vscode.window.showQuickPick(listPickItems(runtime), options))?.reference;
}

export async function findConversation(runtime: Runtime, folder: string, sessionId: string): Promise<SessionReference> {
  const info = (await listRecorded(runtime, folder)).find(({ session }) => session === sessionId);
  if (!info) throw new Error("That conversation is no longer in memory.");
  // `folder` may be a repository that has only a copy of the turns that concern it.
  const [workspaceFolder = folder] = [info.directory, folder].flatMap(
    (directory) => findWorkspaceFolder(vscode.Uri.file(directory)) ?? [],
  );
  return { folder: workspaceFolder, sessionId, agentName: info.agent };
}

async function listPickItems(runtime: Runtime) {
  const [folders, byId] = [getWorkspaceFolders(), new Map<string, ConversationInfo & { folder: string }>()];
  for (const folder of folders) {
    for (const info of [...(await listRecorded(runtime, folder)), ...(await listAgentSessions(runtime, folder))]) {
      // Several workspace folders may share one repository, and so one list.
      if (!byId.has(info.session))
        byId.set(info.session, { ...info, folder: folders.includes(info.directory) ? info.directory : folder });
    }
  }
  if (byId.size === 0) throw new Error("There are no earlier conversations here.");
  return [...byId.values()]
    .sort((left, right) => right.updated - left.updated)
    .map(({ session, title, agent, folder, updated }) => {
      const date =
        updated && new Date(updated * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
      return {
        label: escapeUiText(title || "Untitled"),
        description: escapeUiText(
          [date, agent, folders.length > 1 && path.basename(folder)].filter(Boolean).join(" · "),
        ),
        reference: { folder, sessionId: session, agentName: agent || undefined },
      };
    });
}

async function listRecorded(runtime: Runtime, cwd: string): Promise<ConversationInfo[]> {
  return (await runtime.sendRequest<{ conversations: ConversationInfo[] }>("_afterword/conversations", { cwd }))
    .conversations;
}

/** The current agent may have conversations that were not recorded. It may also lack `session/list`. */
async function listAgentSessions(runtime: Runtime, cwd: string): Promise<ConversationInfo[]> {
  const sessions: ConversationInfo[] = [];
  try {
    const process = await runtime.getProcess();
    await process.initialize();
    let cursor: string | null | undefined;
    do {
      const response = await process.agent.request("session/list", { cwd, cursor });
      for (const { sessionId, title, updatedAt } of response.sessions) {
        const updated = Date.parse(updatedAt ?? "") / 1000 || 0;
        if (title) sessions.push({ session: sessionId, directory: cwd, agent: "", title, updated });
      }
      cursor = response.nextCursor;
    } while (cursor);
  } catch (error) {
    log.debug(getErrorMessage(error));
  }
  return sessions;
}

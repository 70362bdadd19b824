// Written by `afterword setup opencode`, which overwrites it. It passes opencode's events to `afterword hook opencode`.
import { execFile } from "node:child_process";

const afterword = "afterword";
const TIMEOUT_MS = 30_000;
const TOOLS = new Set(["read", "edit", "write", "apply_patch", "bash"]);
const FORK_SUFFIX = / \(fork #\d+\)$/;

export const Afterword = async ({ client, directory }) => {
  const answers = new Map(); // The latest assistant text, by session id.
  const errorNames = new Map(); // The error of the latest assistant message, by session id.
  const rootIds = new Map();
  const newSessionIds = new Set(); // Created in this process, and not yet prompted.
  let queue = Promise.resolve(""); // opencode does not wait for an event handler, so this keeps the events in order.

  const showToast = (message, variant) => client.tui.showToast({ body: { message, variant } }).catch(() => {});
  const getSession = async (id) => (await client.session.get({ path: { id } })).data;

  async function findRootId(id) {
    if (!rootIds.has(id)) {
      const parentId = (await getSession(id))?.parentID;
      rootIds.set(id, parentId ? await findRootId(parentId) : id);
    }
    return rootIds.get(id);
  }

  function runHook(payload) {
    return new Promise((resolve, reject) => {
      const options = { timeout: TIMEOUT_MS, killSignal: "SIGKILL", windowsHide: true };
      const child = execFile(afterword, ["hook", "opencode"], options, (error, stdout) =>
        error ? reject(error) : resolve(stdout),
      );
      child.stdin.on("error", () => {}).end(JSON.stringify(payload));
    });
  }

  /** Resolves to the text for the model, or to "". Never rejects. */
  function sendEvent(name, sessionId, fields = {}) {
    queue = queue
      .then(async () => {
        const rootId = await findRootId(sessionId);
        const ids = { session_id: rootId, agent_id: rootId === sessionId ? "" : sessionId };
        const output = JSON.parse(await runHook({ hook_event_name: name, cwd: directory, ...ids, ...fields }));
        if (output.systemMessage) showToast(output.systemMessage, "info");
        return output.hookSpecificOutput?.additionalContext ?? "";
      })
      .catch((error) => {
        showToast(`Afterword's hook failed: ${error.message}`, "warning");
        return "";
      });
    return queue;
  }

  /** A fork does not name its parent, but is titled after it. */
  async function reportFork(sessionId) {
    const title = (await getSession(sessionId))?.title ?? "";
    if (!FORK_SUFFIX.test(title)) return;
    const search = title.replace(FORK_SUFFIX, "");
    const relatives = (await client.session.list({ query: { search } })).data ?? [];
    await sendEvent("SessionStart", sessionId, { source: "fork", possible_parent_ids: relatives.map(({ id }) => id) });
  }

  return {
    async config(config) {
      config.mcp = { afterword: { type: "local", command: [afterword, "mcp"] }, ...config.mcp };
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      if (!typed.length) return;
      if (newSessionIds.delete(sessionID)) await reportFork(sessionID).catch(() => {});
      const text = await sendEvent("UserPromptSubmit", sessionID, {
        prompt: typed.map((part) => part.text).join("\n"),
      });
      // Parts are sorted by id, so this one comes last.
      const id = `${parts.at(-1).id}0`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", synthetic: true, text });
    },

    // The text is stored with the call's metadata, so the tool's output is unchanged and a resumed session has it.
    async "tool.execute.after"({ tool, sessionID, callID, args }, output) {
      if (!TOOLS.has(tool)) return;
      const text = await sendEvent("PostToolUse", sessionID, {
        tool_name: tool,
        tool_input: args,
        tool_use_id: callID,
      });
      if (text) output.metadata = { ...output.metadata, afterword: text };
    },

    // Inserts the same messages in every request, which keeps the provider's prefix cache valid.
    async "experimental.chat.messages.transform"(_, { messages }) {
      for (let index = messages.length - 1; index >= 0; index--) {
        const { info, parts } = messages[index];
        const texts = parts.map((part) => part.state?.metadata?.afterword).filter(Boolean);
        if (!texts.length) continue;
        const { sessionID, time } = info;
        const id = `${info.id}0`;
        const part = { id, sessionID, messageID: id, type: "text", synthetic: true, text: texts.join("\n") };
        messages.splice(index + 1, 0, { info: { id, sessionID, time, role: "user" }, parts: [part] });
      }
    },

    async "experimental.text.complete"({ sessionID }, { text }) {
      answers.set(sessionID, text);
    },

    async event({ event: { type, properties } }) {
      const { sessionID, info } = properties ?? {};
      if (type === "session.created") {
        newSessionIds.add(info.id);
      } else if (type === "message.updated" && info.role === "assistant") {
        errorNames.set(info.sessionID, info.error?.name);
      } else if (type === "session.compacted") {
        answers.delete(sessionID); // It is the summary.
        sendEvent("PostCompact", sessionID);
      } else if (type === "session.idle") {
        const errorName = errorNames.get(sessionID);
        const name = !errorName ? "Stop" : errorName === "MessageAbortedError" ? "Interrupt" : "StopFailure";
        sendEvent(name, sessionID, { last_assistant_message: answers.get(sessionID) });
        answers.delete(sessionID);
        errorNames.delete(sessionID);
      }
    },

    async dispose() {
      await queue;
    },
  };
};

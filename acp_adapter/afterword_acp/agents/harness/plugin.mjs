// Afterword's plugin for DeepSeek Harness. It reports events as JSON lines, and passes the text of each response to the
// model. It never changes a tool's result, and on any failure or timeout the agent continues without the text.
//
// The proxy loads it with no configuration, and handles prompts itself. `afterword setup harness` loads it with
// `config.command`, and it then starts `afterword hook harness`, which handles prompts too.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { connect } from "node:net";
import process from "node:process";
import { createInterface } from "node:readline";
import { clearTimeout, setTimeout } from "node:timers";

export const name = "afterword";

const TOOL_TIMEOUT_MS = 5000;
const PROMPT_TIMEOUT_MS = 20000; // Covers the start of Python, recall and the undo snapshot.
const FILE_TOOLS = new Set(["read", "edit", "write", "bash", "pwsh"]);

// Moved out of the environment, which the agent's commands inherit. Another copy of this module reads it from here.
const proxyEndpoint = (globalThis[Symbol.for("afterword.endpoint")] ??= process.env.AFTERWORD_PLUGIN_ENDPOINT);
delete process.env.AFTERWORD_PLUGIN_ENDPOINT;

class Channel {
  #output;
  #resolvers = new Map();
  #lastId = 0;
  #overdueIds = new Set();
  #isClosed = false;

  /** With `proof`, the first line of `input` must equal it. */
  constructor(input, output, proof) {
    this.#output = output;
    const lines = createInterface({ input });
    for (const source of [input, output, lines]) source.on("error", () => this.#close());
    lines.on("close", () => this.#close());
    lines.on("line", (line) => {
      try {
        if (proof === undefined) this.#resolve(JSON.parse(line));
        else if (line !== proof) this.#close();
        proof = undefined;
      } catch {
        this.#close();
      }
    });
    input.unref();
    output.unref();
  }

  /** Resolves to the text for the model, or "". While a response is overdue, it sends `event` but does not wait. */
  request(event, timeoutMs) {
    if (this.#isClosed) return Promise.resolve("");
    const id = ++this.#lastId;
    const isResponsive = this.#overdueIds.size === 0;
    this.#output.write(`${JSON.stringify({ ...event, id, isAwaited: isResponsive })}\n`);
    if (!isResponsive) return Promise.resolve("");
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        this.#overdueIds.add(id);
        process.stderr.write(`afterword: no response in ${timeoutMs} ms, so the agent continues without it\n`);
        resolve("");
      }, timeoutMs);
      this.#resolvers.set(id, (text) => {
        clearTimeout(timer);
        resolve(text);
      });
    });
  }

  #resolve({ id, text }) {
    this.#resolvers.get(id)?.(text);
    this.#resolvers.delete(id);
    this.#overdueIds.delete(id);
  }

  #close() {
    this.#isClosed = true;
    for (const id of this.#resolvers.keys()) this.#resolve({ id, text: "" });
  }
}

function connectToProxy(endpoint) {
  const [port, token, proof] = endpoint.split(" ");
  const socket = connect({ host: "127.0.0.1", port: Number(port), noDelay: true });
  socket.write(`${token}\n`);
  return new Channel(socket, socket, proof);
}

/** The child saves its open turns and exits when its stdin closes, so it also ends if Harness is killed. */
function startHookProcess(ctx, command) {
  const child = spawn(command, ["hook", "harness"], { stdio: ["pipe", "pipe", "inherit"], windowsHide: true });
  const closed = new Promise((resolve) => child.on("close", resolve));
  child.on("error", (error) => process.stderr.write(`afterword: cannot start ${command}: ${error.message}\n`));
  child.unref();
  ctx.effect(() => async () => {
    child.stdin.end();
    const timer = setTimeout(() => child.kill(), TOOL_TIMEOUT_MS);
    await closed;
    clearTimeout(timer);
  });
  return new Channel(child.stdout, child.stdin);
}

function createMessage(text) {
  const source = { kind: `plugin:${name}`, form: "recall" };
  return { id: randomUUID(), role: "user", content: [{ type: "text", text }], source };
}

function getText(messages, separator) {
  const blocks = messages.flatMap((message) => message.content).filter((block) => block.type === "text");
  return blocks.map((block) => block.text).join(separator);
}

/** A listener that throws would fail the tool or the turn, so an error is only reported. */
async function tryRun(action) {
  try {
    return await action();
  } catch (error) {
    process.stderr.write(`afterword: the plugin failed: ${error}\n`);
  }
}

export function apply(ctx, config) {
  const handlesPrompts = Boolean(config?.command);
  if (handlesPrompts === Boolean(proxyEndpoint)) return; // Behind the proxy, only the proxy's copy runs.
  const channel = handlesPrompts ? startHookProcess(ctx, config.command) : connectToProxy(proxyEndpoint);
  const conversations = new Map(); // By session id: the top-level session, its directory and what it was forked from.
  const pendingTexts = new WeakMap(); // By session: promises of the texts that follow its last tool calls.
  const compacted = new WeakSet();

  function describeSession({ id, header }) {
    const isSubagent = header.origin === "subagent";
    if (!conversations.has(id)) {
      const own = { session: isSubagent ? header.parentSession : id, root: header.cwd, parent: header.parentSession };
      conversations.set(id, (isSubagent && conversations.get(header.parentSession)) || own);
    }
    return { ...conversations.get(id), subagent: isSubagent ? id : "" };
  }

  const send = (session, event, timeoutMs = TOOL_TIMEOUT_MS) =>
    channel.request({ ...describeSession(session), ...event }, timeoutMs);

  ctx.on("tools/post-execute", async (exec, result, next) => {
    const decision = await next();
    await tryRun(() => {
      if (!exec.agent || !FILE_TOOLS.has(exec.name) || result.isError || decision.kind === "block") return;
      const { session } = exec.agent;
      const text = send(session, {
        kind: "tool",
        call: exec.callId,
        tool: exec.name,
        arguments: { ...exec.arguments, content: undefined, old_string: undefined },
        directory: ctx.get("workingDirectory")?.get(session) ?? session.header.cwd,
      });
      // The next step awaits it, so the lookup overlaps Harness's own work and the other tools of this step.
      pendingTexts.set(session, [...(pendingTexts.get(session) ?? []), text]);
    });
    return decision;
  });

  ctx.on("agent/pre-step", async ({ agent: { session }, messages }, next) => {
    const decision = await next();
    const extended = await tryRun(async () => {
      const { subagent } = describeSession(session);
      if (decision.kind !== "enter") return;
      const texts = await Promise.all(pendingTexts.get(session)?.splice(0) ?? []);
      const prompts = handlesPrompts && !subagent ? messages.filter(({ source }) => source.kind === "user") : [];
      if ((compacted.delete(session) && !subagent) || prompts.length > 0) {
        const event = prompts.length > 0 ? { kind: "prompt", text: getText(prompts, "\n") } : { kind: "opening" };
        texts.push(await send(session, event, PROMPT_TIMEOUT_MS));
      }
      // Our text comes first, so that the user's request is the last thing that the model reads.
      const added = texts.filter(Boolean).map(createMessage);
      if (added.length > 0) return { ...decision, messages: [...added, ...decision.messages] };
    });
    return extended ?? decision;
  });

  ctx.on("session/event", (session, { type, data }) => {
    void tryRun(() => {
      if (type === "compaction/end" && !data.error) {
        compacted.add(session);
        return send(session, { kind: "compaction" });
      }
      if (!handlesPrompts || session.header.origin === "subagent") return;
      if (type === "assistant/message") return send(session, { kind: "answer", text: getText([data.message], "") });
      if (type === "turn/end") return send(session, { kind: "stop", reason: data.reason?.kind });
    });
  });
}

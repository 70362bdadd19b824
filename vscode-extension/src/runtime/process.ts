// One `afterword acp` process, with its ACP and LSP channels.
import * as acp from "@agentclientprotocol/sdk";
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";
import { log } from "../ui";
import { LanguageChannel } from "./language";

const STDERR_TAIL_LINES = 20;
const SHUTDOWN_TIMEOUT_MS = 8000;

export interface LaunchOptions {
  program: string;
  agent: string[];
  workingDirectory: string;
  environment: Record<string, string>;
}

export class RuntimeProcess {
  readonly agent: acp.ClientContext;
  /** Resolves to a description of the exit, followed by the last lines of stderr. */
  readonly exited: Promise<string>;
  private initialization?: Promise<acp.InitializeResponse>;

  static async start(
    { program, agent, workingDirectory, environment }: LaunchOptions,
    client: acp.ClientApp,
  ): Promise<RuntimeProcess> {
    const language = new LanguageChannel();
    const argv = ["acp", "--lsp", await language.listen(), ...(agent.length ? ["--", ...agent] : [])];
    log.info(`Starting ${program} in ${workingDirectory}`);
    const child = spawn(program, argv, {
      cwd: workingDirectory,
      env: { ...process.env, ...environment },
      windowsHide: true,
    });
    return new RuntimeProcess(child, language, client);
  }

  private constructor(
    private readonly child: ChildProcessWithoutNullStreams,
    readonly language: LanguageChannel,
    client: acp.ClientApp,
  ) {
    let stderrTail: string[] = [];
    createInterface(child.stderr).on("line", (line) => {
      log.info(line);
      stderrTail = [...stderrTail, line.slice(0, 500)].slice(-STDERR_TAIL_LINES);
    });
    const connection = client.connect(
      acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>),
    );
    this.agent = connection.agent;
    void connection.closed.then(() => this.closeStdin());
    this.exited = new Promise<string>((resolve) => {
      child.on("error", (error) => resolve(`could not be started: ${error.message}`));
      child.on("close", (status, signal) =>
        resolve(signal ? `was ended by ${signal}.` : `exited with status ${status}.`),
      );
    }).then(async (exitDescription) => {
      connection.close();
      await language.close();
      return [`Afterword ${exitDescription}`, ...stderrTail].join("\n");
    });
  }

  /** Starts the agent, which takes seconds and hundreds of megabytes. Called only when the chat needs it. */
  initialize(): Promise<acp.InitializeResponse> {
    this.initialization ??= this.agent.request("initialize", {
      protocolVersion: 1,
      clientCapabilities: { session: { notices: {} }, _meta: { afterword: { transcripts: true } } },
    });
    return this.initialization;
  }

  async stop(): Promise<void> {
    await this.language.close();
    this.closeStdin();
    await this.exited;
  }

  /** At EOF the runtime finishes its writes and stops its agent. It is killed after SHUTDOWN_TIMEOUT_MS. */
  private closeStdin(): void {
    this.child.stdin.end();
    setTimeout(() => this.child.kill("SIGKILL"), SHUTDOWN_TIMEOUT_MS).unref();
  }
}

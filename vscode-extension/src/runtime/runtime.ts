// Manages the window's runtime process: start, restart, installation and state events.
import * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import type { RuntimeState } from "../chat/messages";
import { getErrorMessage } from "../text";
import { getWorkspaceFolders, log } from "../ui";
import { installRuntime, InstallError, findExecutable, hasInstalledRuntime } from "./install";
import type { Operations, OperationResult } from "./operations";
import { RuntimeProcess } from "./process";

export const API_KEY_NAME = "DEEPSEEK_API_KEY";

/** An operation that has changed memory. */
export interface Mutation {
  operation: keyof Operations;
  args: { ref?: string };
  data?: { state?: string };
}

export class Runtime {
  /** The chat adds its handlers here. */
  readonly client = acp.client({ name: "afterword-vscode" });
  state: RuntimeState = { status: "starting" };
  private readonly stateChanged = new vscode.EventEmitter<RuntimeState>();
  private readonly memoryChanged = new vscode.EventEmitter<void>();
  private readonly mutated = new vscode.EventEmitter<Mutation>();
  readonly onDidMutate = this.mutated.event;
  readonly onDidChangeState = this.stateChanged.event;
  readonly onDidChangeMemory = this.memoryChanged.event;
  private process?: RuntimeProcess;
  private transition = Promise.resolve();
  private activeTurnCount = 0;
  private isRestartDeferred = false;

  constructor(private readonly context: vscode.ExtensionContext) {}

  restart(): Promise<void> {
    this.isRestartDeferred = false;
    return this.replaceProcess("starting", () => Promise.resolve());
  }

  /** For a changed key or setting, which must not end a running turn. */
  async restartAfterTurn(): Promise<void> {
    if (this.activeTurnCount) this.isRestartDeferred = true;
    else await this.restart();
  }

  /** A deferred restart begins before this resolves, so that a queued prompt waits for the new process. */
  async deferRestartDuring<Result>(turn: Promise<Result>): Promise<Result> {
    this.activeTurnCount++;
    try {
      return await turn;
    } finally {
      if (--this.activeTurnCount === 0 && this.isRestartDeferred) void this.restart();
    }
  }

  install(): Promise<void> {
    return this.state.status === "installing"
      ? this.transition
      : this.replaceProcess("installing", () => installRuntime(this.context));
  }

  async stop(): Promise<void> {
    const { process } = this;
    this.process = undefined;
    await process?.stop();
  }

  async getProcess(): Promise<RuntimeProcess> {
    await this.transition;
    if (!this.process) throw new Error("Afterword is not running. Its chat view says why.");
    return this.process;
  }

  async sendRequest<Result>(method: `_afterword/${string}`, params: object): Promise<Result> {
    return (await this.getProcess()).agent.request<Result>(method, params);
  }

  /** `target` is a working directory or an open session. */
  async runOperation<Name extends keyof Operations>(
    target: string | { sessionId: string },
    operation: Name,
    args: Operations[Name][0],
  ): Promise<OperationResult<Name>> {
    const params = { operation, arguments: args, ...(typeof target === "string" ? { cwd: target } : target) };
    return this.sendRequest("_afterword/run", params);
  }

  /** Runs an operation that changes memory, then refreshes the views. */
  readonly runMutation: Runtime["runOperation"] = async (target, operation, args) => {
    const result = await this.runOperation(target, operation, args).finally(() => this.refreshViews());
    this.mutated.fire({ operation, args, data: result.data } as Mutation);
    return result;
  };

  refreshViews(): void {
    this.process?.language.refreshLenses();
    this.memoryChanged.fire();
  }

  /** Concurrent calls are serialized, so that at most one process runs. */
  private replaceProcess(interimStatus: "starting" | "installing", prepare: () => Promise<void>): Promise<void> {
    this.transition = this.transition.then(async () => {
      try {
        this.setState({ status: interimStatus });
        await this.stop();
        await prepare();
        this.setState(await this.start());
      } catch (error) {
        const output = getErrorMessage(error);
        this.setState(
          error instanceof InstallError ? await this.describeMissingRuntime(output) : { status: "failed", output },
        );
      }
    });
    return this.transition;
  }

  private async start(): Promise<RuntimeState> {
    const [folder] = getWorkspaceFolders();
    if (!folder) return { status: "no folder" };
    const program = await findExecutable(this.context);
    if (!program) return this.describeMissingRuntime();
    const key = await this.context.secrets.get(API_KEY_NAME);
    const agent = vscode.workspace.getConfiguration("afterword").get<string[]>("agent", []);
    if (!Array.isArray(agent))
      throw new Error('The setting afterword.agent must be a list, such as ["opencode", "acp"].');
    const process = await RuntimeProcess.start(
      { program, agent, workingDirectory: folder, environment: key ? { [API_KEY_NAME]: key } : {} },
      this.client,
    );
    this.process = process;
    void process.exited.then((output) => {
      if (this.process !== process) return;
      this.process = undefined;
      this.setState({ status: "failed", output });
    });
    return { status: "running" };
  }

  private async describeMissingRuntime(error?: string): Promise<RuntimeState> {
    return { status: "missing", error, isOutdated: await hasInstalledRuntime(this.context) };
  }

  private setState(state: RuntimeState): void {
    if (state.status === "failed") log.error(state.output);
    this.state = state;
    this.stateChanged.fire(state);
    this.memoryChanged.fire();
  }
}

// Finding the `afterword` command, and installing the wheel that ships inside the extension.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import * as fs from "node:fs/promises";
import * as os from "node:os";
import * as path from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";
import which from "which";
import { getErrorMessage, getLastErrorLine } from "../text";
import { log, showNotification } from "../ui";

const PYTHON_COMMANDS = ["python3", "python", "python3.14", "py"];
const BIN_DIRECTORY = process.platform === "win32" ? "Scripts" : "bin";
const INSTALLED_MARKER = "installed";

/** Looks in the `afterword.path` setting, then in the extension's own environment, then on PATH. */
export async function findExecutable(context: vscode.ExtensionContext): Promise<string | null> {
  const configuredPath = vscode.workspace
    .getConfiguration("afterword")
    .get("path", "")
    .trim()
    .replace(/^~(?=[/\\])/, os.homedir());
  if (configuredPath) {
    const executable = path.isAbsolute(configuredPath) && (await which(configuredPath, { nothrow: true }));
    if (!executable)
      throw new Error(`The setting afterword.path must be the full path of a program, and ${configuredPath} is not.`);
    return executable;
  }
  const { venv } = await getBundledRuntime(context);
  if (existsSync(path.join(venv, INSTALLED_MARKER))) return which(path.join(venv, BIN_DIRECTORY, "afterword"));
  // An update must not switch to another copy, which may be older than the one that was in use.
  return (await hasInstalledRuntime(context)) ? null : findOnPath("afterword");
}

/** Whether this or an earlier version of the extension has installed a runtime. */
export async function hasInstalledRuntime(context: vscode.ExtensionContext): Promise<boolean> {
  const storage = getEnvironmentsDirectory(context);
  const names = await fs.readdir(storage).catch(() => []);
  return names.some((name) => existsSync(path.join(storage, name, INSTALLED_MARKER)));
}

export class InstallError extends Error {}

export async function installRuntime(context: vscode.ExtensionContext): Promise<void> {
  const abort = new AbortController();
  await installBundled(context, abort).catch((error: unknown) => {
    if (abort.signal.aborted) return;
    log.error(getErrorMessage(error));
    throw new InstallError(`The runtime could not be installed. ${getLastErrorLine(error)}`);
  });
}

async function installBundled(context: vscode.ExtensionContext, abort: AbortController): Promise<void> {
  const { wheel, venv } = await getBundledRuntime(context);
  const storage = getEnvironmentsDirectory(context);
  await fs.mkdir(storage, { recursive: true });
  const options = { location: vscode.ProgressLocation.Notification, title: "Installing Afterword", cancellable: true };
  await vscode.window.withProgress(options, async (progress, token) => {
    token.onCancellationRequested(() => abort.abort());
    const runPython = (program: string, ...argv: string[]) => {
      const execution = promisify(execFile)(program, ["-I", "-X", "utf8", ...argv], {
        cwd: storage,
        signal: abort.signal,
        windowsHide: true,
      });
      execution.child.stdout?.on("data", (output: string) => log.info(output.trimEnd()));
      return execution;
    };
    const constraints = path.join(path.dirname(wheel), "constraints.txt");
    const runPipInstall = (requirement: string) =>
      runPython(
        path.join(venv, BIN_DIRECTORY, "python"),
        "-m",
        "pip",
        "install",
        "--no-input",
        "--constraint",
        constraints,
        requirement,
      );

    progress.report({ message: "Python…" });
    const script = path.join(path.dirname(wheel), "scripts", "python_environment.py");
    await runPython(await findPython(runPython), script, venv, path.join(context.globalStorageUri.fsPath, "python"));
    progress.report({ message: "the runtime…" });
    await runPipInstall(wheel);
    progress.report({ message: "DeepSeek Harness…" });
    // Harness has no build for some platforms, and everything else works without it.
    await runPipInstall(`${wheel}[harness]`).catch((error: unknown) => {
      abort.signal.throwIfAborted();
      log.error(getErrorMessage(error));
      showNotification("Warning", "Afterword was installed, but DeepSeek Harness could not be.", {
        "Show Log": () => log.show(),
      });
    });
  });
  await fs.writeFile(path.join(venv, INSTALLED_MARKER), "");
  for (const staleName of (await fs.readdir(storage)).filter((name) => name !== path.basename(venv))) {
    // Windows cannot delete an environment that another window is using. The next install retries.
    await fs
      .rm(path.join(storage, staleName), { recursive: true })
      .catch((error: unknown) => log.warn(getErrorMessage(error)));
  }
}

/** The environment is named after the wheel, so an updated extension never runs an older runtime of its own. */
async function getBundledRuntime(context: vscode.ExtensionContext): Promise<{ wheel: string; venv: string }> {
  const directory = context.asAbsolutePath("dist/runtime");
  const name = (await fs.readdir(directory)).find((fileName) => fileName.endsWith(".whl"));
  if (!name) throw new Error("This build of the extension holds no runtime. Build it with `scripts/dev.py vsix`.");
  const wheel = path.join(directory, name);
  const digest = createHash("sha256")
    .update(await fs.readFile(wheel))
    .digest("hex");
  return { wheel, venv: path.join(getEnvironmentsDirectory(context), digest.slice(0, 12)) };
}

function getEnvironmentsDirectory(context: vscode.ExtensionContext): string {
  return path.join(context.globalStorageUri.fsPath, "runtime");
}

/** Any recent Python can run the script that finds or downloads the required one. */
async function findPython(run: (program: string, ...argv: string[]) => Promise<unknown>): Promise<string> {
  for (const name of PYTHON_COMMANDS) {
    const program = await findOnPath(name);
    const check = "import sys; sys.exit(sys.version_info < (3, 9))";
    if (program && (await run(program, "-c", check).catch(() => false))) return program;
  }
  throw new Error("No Python is on PATH. Install Python 3.14, then try again.");
}

/** A relative entry of PATH would let the working directory choose the program. */
async function findOnPath(name: string): Promise<string | null> {
  return (await which(name, { all: true, nothrow: true }))?.find((executable) => path.isAbsolute(executable)) ?? null;
}

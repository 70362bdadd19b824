"""The real terminal agents, each in a scratch home, with the scripted model and without telemetry or update checks.

An agent gets none of this process's environment except the variables named here, so no real key can reach it.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from support.real import build_home_environment, build_opencode_environment, find_program

AFTERWORD = str(Path(sys.executable).with_name("afterword"))
_INHERITED_VARIABLES = ("AFTERWORD_HOME", "GIT_CONFIG_GLOBAL", "HF_HUB_DISABLE_TELEMETRY")


class TerminalAgent:
    """A subclass defines `name`, `acp_command`, `configure`, `build_command` and the steps that call its tools."""

    compaction_token_count = 0  # A step that reports this usage makes the agent compact before its next request.

    def __init__(self, model, home, directory):
        self.model, self.home, self.directory = model, home, directory
        self.environment = build_home_environment(home) | {name: os.environ[name] for name in _INHERITED_VARIABLES}
        self.environment |= {"PWD": str(directory), "DO_NOT_TRACK": "1"}
        self.configure()

    def run_program(self, program, *arguments, check=True):
        process = subprocess.run(
            [program, *arguments],
            env=self.environment,
            cwd=self.directory,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
        )
        assert process.returncode == 0 or not check, process.stdout + process.stderr
        return process.stdout

    def run_afterword(self, *arguments, check=True):
        return self.run_program(AFTERWORD, *arguments, check=check)

    def run_turn(self, prompt, *steps, resume=False, fork=False):
        """Returns the model's requests, each as JSON text."""
        start = len(self.model.requests)
        self.model.enqueue(*steps)
        program, *arguments = self.build_command(prompt, resume or fork, fork)
        self.run_program(find_program(program), *arguments)
        assert not self.model.steps
        return [json.dumps(request, ensure_ascii=False) for request in self.model.requests[start:]]

    def trust_hooks(self):
        """Does what the agent asks of the user before it runs a new hook."""

    def require_mcp_server(self):
        """Makes the agent wait for `afterword mcp` before its first request, if it has a setting for that."""

    def write_file(self, path, text):
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text, encoding="utf-8")


class ClaudeCode(TerminalAgent):
    name, title, acp_command = "claude-code", "Claude Code", ("claude-agent-acp",)

    def configure(self):
        self.environment["CLAUDE_CODE_EXECUTABLE"] = find_program("claude")
        switches = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
        self.environment |= {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": "test-key"}
        self.environment |= dict.fromkeys((*switches, "DISABLE_ERROR_REPORTING"), "1")
        permissions = {"defaultMode": "acceptEdits", "allow": ["mcp__afterword"]}
        self.write_file(".claude/settings.json", json.dumps({"permissions": permissions}))

    def build_command(self, prompt, resume, fork):
        return ["claude", "--print", *["--continue"] * resume, *["--fork-session"] * fork, prompt]

    def build_read_step(self, path):
        return {"tool": "Read", "args": {"file_path": str(self.directory / path)}}

    def build_edit_step(self, path, old, new):
        return {"tool": "Edit", "args": {"file_path": str(self.directory / path), "old_string": old, "new_string": new}}

    def build_mcp_step(self, tool, **arguments):
        return {"tool": f"mcp__afterword__{tool}", "args": arguments}

    def build_subagent_step(self, prompt):
        arguments = {"description": prompt, "prompt": prompt, "subagent_type": "general-purpose"}
        return {"tool": "Agent", "args": arguments | {"run_in_background": False}}


class Codex(TerminalAgent):
    name, title, acp_command = "codex", "Codex", ("codex-acp",)
    compaction_token_count = 150_000

    def configure(self):
        self.environment |= {"MOCK_KEY": "test-key", "CODEX_PATH": find_program("codex")}
        features = ("plugins", "remote_plugin", "apps", "daemon_auto_start", "daemon_updates", "statsig_gates")
        lines = [
            *('model = "gpt-5.5"', 'model_provider = "mock"', "model_auto_compact_token_limit = 100000"),
            *('sandbox_mode = "workspace-write"', 'web_search = "disabled"', "check_for_update_on_startup = false"),
            *("analytics.enabled = false", "feedback.enabled = false", 'otel.metrics_exporter = "none"'),
            *(f"features.{feature} = false" for feature in features),
            f'model_providers.mock = {{ name = "mock", base_url = "{self.model.url}/v1", env_key = "MOCK_KEY" }}',
        ]
        self.write_file(".codex/config.toml", "\n".join(lines) + "\n")

    def build_command(self, prompt, resume, fork):
        if fork:
            return ["codex", "exec", "fork", max(self.home.glob(".codex/sessions/**/*.jsonl")).stem[-36:], prompt]
        return ["codex", "exec", *["resume", "--last"] * resume, prompt]

    def build_read_step(self, path):
        return {"tool": "exec_command", "args": {"cmd": f"sed -n '1,200p' {path}", "login": False}}

    def build_edit_step(self, path, old, new):
        return {
            "tool": "apply_patch",
            "args": f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch",
        }

    def build_mcp_step(self, tool, **arguments):
        return {"tool": tool, "namespace": "mcp__afterword", "args": arguments}

    def require_mcp_server(self):
        text, header = (self.home / ".codex/config.toml").read_text(encoding="utf-8"), "[mcp_servers.afterword]\n"
        self.write_file(".codex/config.toml", text.replace(header, f"{header}required = true\n"))

    def trust_hooks(self):
        """Makes the two requests that "Trust all" in /hooks makes."""
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": self.environment, "encoding": "utf-8"}
        with subprocess.Popen([find_program("codex"), "app-server"], cwd=self.directory, **options) as server:

            def send_request(method, **params):
                print(json.dumps({"id": method, "method": method, "params": params}), file=server.stdin, flush=True)
                return next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == method)["result"]

            send_request("initialize", clientInfo={"name": "test", "version": "0"})
            [listing] = send_request("hooks/list", cwds=[str(self.directory)])["data"]
            assert not listing["warnings"] and {hook["trustStatus"] for hook in listing["hooks"]} == {"untrusted"}
            state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in listing["hooks"]}
            send_request(
                "config/batchWrite", edits=[{"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": state}]
            )


class Gemini(TerminalAgent):
    name, title, acp_command = "gemini", "Gemini CLI", ("gemini", "--acp")
    compaction_token_count = 900_000

    def configure(self):
        self.environment |= {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_API_KEY": "test-key"}
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "tools": {"useRipgrep": False},  # It would be downloaded.
            "model": {"name": "gemini-2.5-flash"},
        }
        self.write_file(".gemini/settings.json", json.dumps(settings))
        # What the user's answer to "Do you trust this folder?" writes. Without it, Gemini CLI does not run headless.
        self.write_file(".gemini/trustedFolders.json", json.dumps({str(self.directory): "TRUST_FOLDER"}))

    def build_command(self, prompt, resume, fork):
        return ["gemini", "--approval-mode", "yolo", *["--resume", "latest"] * resume, "--prompt", prompt]

    def build_read_step(self, path):
        return {"tool": "read_file", "args": {"file_path": path}}

    def build_edit_step(self, path, old, new):
        return {
            "tool": "replace",
            "args": {"file_path": path, "old_string": old, "new_string": new, "instruction": "Edit"},
        }

    def build_mcp_step(self, tool, **arguments):
        return {"tool": f"mcp_afterword_{tool}", "args": arguments}


class Opencode(TerminalAgent):
    name = title = "opencode"
    acp_command = ("opencode", "acp")
    compaction_token_count = 127_000

    def configure(self):
        self.environment |= build_opencode_environment(self.model, self.home)
        del self.environment["OPENCODE_PURE"]  # It turns plugins off.
        config = json.loads(self.environment["OPENCODE_CONFIG_CONTENT"]) | {"permission": {"edit": "allow"}}
        self.environment["OPENCODE_CONFIG_CONTENT"] = json.dumps(config)

    def build_command(self, prompt, resume, fork):
        return ["opencode", "run", *["--continue"] * resume, *["--fork"] * fork, prompt]

    def build_read_step(self, path):
        return {"tool": "read", "args": {"filePath": str(self.directory / path)}}

    def build_edit_step(self, path, old, new):
        return {"tool": "edit", "args": {"filePath": str(self.directory / path), "oldString": old, "newString": new}}

    def build_mcp_step(self, tool, **arguments):
        return {"tool": f"afterword_{tool}", "args": arguments}

    def build_subagent_step(self, prompt):
        return {"tool": "task", "args": {"description": prompt, "prompt": prompt, "subagent_type": "general"}}

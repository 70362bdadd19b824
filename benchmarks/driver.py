"""Shared by the recall benchmarks: downloads source releases, and sends prompts through the real proxy."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from support.peers import ScriptedAgent, ScriptedEditor
from workspace import run_git

CACHE = Path(tempfile.gettempdir(), "afterword-benchmarks")


def download_release(requirement):
    """Returns the source distribution of `name==version`, as a repository with one commit."""
    root = CACHE / requirement.replace("==", "-")
    if not root.exists():
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as temporary_directory:
            source_only = ["--no-deps", "--no-binary", requirement.partition("==")[0]]
            subprocess.run(
                [sys.executable, "-m", "pip", "download", "-q", *source_only, "-d", temporary_directory, requirement],
                check=True,
            )
            shutil.unpack_archive(
                next(Path(temporary_directory).iterdir()), f"{temporary_directory}/unpacked", filter="data"
            )
            tree = next(Path(temporary_directory, "unpacked").iterdir())
            for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Import"]):
                run_git(tree, *step)
            tree.rename(root)
    return root


@contextmanager
def use_empty_data_directory():
    with tempfile.TemporaryDirectory() as os.environ["AFTERWORD_HOME"]:
        yield


class ProxyDriver:
    """A scripted editor and agent connected through `afterword acp`."""

    def __init__(self, root, *, record=False, env=None, **editor_options):
        self.root, self.agent, self.milliseconds = root, ScriptedAgent(mcpCapabilities={"http": True}), []
        self.agent.handlers["session/prompt"] = self._handle_prompt
        env = {"AFTERWORD_RECORD": str(int(record))} | (env or {})
        self.editor = ScriptedEditor(root, self.agent.command, env=env, **editor_options)

    def prompt(self, text, session=None, *, answer="Done.", attach=None, edit=None):
        """Returns the injected text. `edit` is the path of a file that the agent reports as edited."""
        session, self.agent.answer, self._edit = session or self.editor.new_session(), answer, edit
        links = [{"type": "resource_link", "name": attach, "uri": (self.root / attach).as_uri()}] if attach else []
        sent_at = time.perf_counter()
        self.editor.prompt(session, text, *links)
        self.milliseconds.append((self.received_at - sent_at) * 1000)
        return self.agent.prompt.removesuffix(text)

    def close(self):
        self.editor.close()
        self.agent.close()

    def _handle_prompt(self, request):
        self.received_at = time.perf_counter()
        if self._edit:
            call = {"toolCallId": "edit", "kind": "edit", "status": "completed", "locations": [{"path": self._edit}]}
            self.agent.send_update(request["params"]["sessionId"], sessionUpdate="tool_call", **call)
        return self.agent.send_answer(request)


def start_proxy(root, **options):
    return closing(ProxyDriver(root, **options))

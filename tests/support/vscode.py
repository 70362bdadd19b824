"""Real VS Code (code-server) with the VSIX installed, driven through a real browser."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from playwright.sync_api import expect

from support.peers import TIMEOUT_SECONDS, find_descendants, wait_until
from support.real import TOOLS, build_home_environment

SERVER = [TOOLS / "code-server/bin/node", TOOLS / "code-server/share/code-server/out/node/entry.js"]
RUNTIME = str(Path(sys.executable).with_name("afterword"))
BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
BASE_SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.enableExperiments": False,
    "workbench.tips.enabled": False,
    "security.workspace.trust.enabled": False,
    "telemetry.telemetryLevel": "off",
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "chat.disableAIFeatures": True,
    "typescript.disableAutomaticTypeAcquisition": True,
    "git.enabled": False,
    "remote.autoForwardPorts": False,
    "files.autoSave": "off",
    "editor.minimap.enabled": False,
}

expect.set_options(timeout=TIMEOUT_SECONDS * 1000)


@contextmanager
def run_code_server(directory, vsix, environment):
    """Yields the server's process and its address."""
    assert SERVER[0].exists(), "code-server is not installed. Run: python3 scripts/dev.py setup"
    environment = os.environ | build_home_environment(directory / "home") | {"EXTENSIONS_GALLERY": "{}"} | environment
    command = [*SERVER, "--user-data-dir", directory, "--extensions-dir", directory / "extensions"]
    subprocess.run([*command, "--install-extension", vsix], env=environment, check=True, capture_output=True)
    command += ["--bind-addr", "127.0.0.1:0", "--auth", "none"]
    command += [f"--disable-{name}" for name in ("telemetry", "update-check", "proxy")]
    log = directory / "server.log"
    with log.open("w") as output, psutil.Popen(command, env=environment, stdout=output, stderr=output) as server:
        try:
            yield server, wait_until(lambda: re.search(r"listening on (http://\S+)", log.read_text()))[1]
        finally:
            for process in [*server.children(recursive=True), server]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def write_settings(directory, settings):
    """Writes user and machine settings. A remote window reads `afterword.path` from the machine's."""
    for scope in ("User", "Machine"):
        (directory / scope).mkdir(parents=True, exist_ok=True)
        (directory / scope / "settings.json").write_text(json.dumps(BASE_SETTINGS | settings))


class Window:
    def __init__(self, page, server, directory):
        self.page, self.server, self.directory = page, server, directory
        self.chat = page.frame_locator("iframe.webview[src*='webviewView']").frame_locator("#active-frame")
        self.message_box = self.chat.get_by_label("Message", exact=True)
        self.last_turn = self.chat.locator("article").last
        self.editor = page.locator(".editor-group-container.active")
        self.notifications = page.locator(".notifications-toasts")
        self.status = page.locator("[id='afterword.afterword.status']")

    def run_command(self, title):
        self.page.locator(".statusbar").click(position={"x": 600, "y": 10})
        self.page.keyboard.press("F1")
        self.page.locator(".quick-input-box input").fill(f">{title}")
        self.pick_item(title)

    def pick_item(self, text):
        self.get_pick_item(text).click()

    def get_pick_item(self, text):
        return self.page.locator(".quick-input-list .monaco-list-row", has_text=text).first

    def submit_input(self, prompt, text):
        """Answers the input box that shows `prompt`."""
        expect(self.page.locator(".quick-input-message")).to_contain_text(prompt)
        self.page.locator(".quick-input-box input").fill(text)
        self.page.keyboard.press("Enter")

    def open_file(self, path, position="1"):
        self.run_command("Go to File...")
        expect(self.page.get_by_placeholder("Search files by name")).to_be_visible()
        self.page.locator(".quick-input-box input").fill(f"{path}:{position}")
        # Until the match is highlighted, the row is one of the recent files and would open at its old line.
        self.page.locator(".quick-input-list .highlight", has_text=Path(path).name).first.click()
        self.expect_tab(Path(path).name)
        expect(self.editor.locator(".monaco-editor.focused")).to_be_visible()

    def close_dialog(self):
        """Closes the modal editor that shows settings or workspace trust."""
        self.page.locator(".monaco-modal-editor-block").click(position={"x": 5, "y": 400})

    def expect_tab(self, name):
        expect(self.editor.locator(".tab.active")).to_contain_text(name)

    def send_message(self, text):
        self.message_box.fill(text)
        self.message_box.press("Enter")

    def click_button(self, name):
        """Clicks the last button named `name` in the chat view."""
        self.chat.get_by_role("button", name=name, exact=True).last.click()

    def expect_answer(self, text):
        expect(self.last_turn).to_contain_text(text)
        expect(self.chat.get_by_role("status")).to_have_count(0)

    def get_row(self, text):
        """Returns the first row of the Memory view that contains `text`."""
        return self.page.locator(".sidebar .monaco-list-row", has_text=text).first

    def click_row_action(self, text, action):
        self.get_row(text).hover()
        self.get_row(text).get_by_role("button", name=action, exact=True).click()

    def find_runtimes(self):
        return find_descendants("--lsp", self.server)

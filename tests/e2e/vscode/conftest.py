import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

import pytest
from filelock import FileLock
from playwright.sync_api import sync_playwright

from support.peers import TIMEOUT_SECONDS
from support.vscode import BROWSER, Window, run_code_server, write_settings

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="session")
def vsix(tmp_path_factory, worker_id):
    """Built once a run, by the command that users build it with."""
    directory = tmp_path_factory.getbasetemp()
    built = (directory if worker_id == "master" else directory.parent) / "afterword.vsix"
    with FileLock(built.with_suffix(".lock")):
        if not built.exists():
            subprocess.run([sys.executable, ROOT / "scripts/dev.py", "vsix"], check=True)
            built.write_bytes((ROOT / "vscode-extension/afterword.vsix").read_bytes())
    return built


@pytest.fixture
def open_window(vsix, configure, tmp_path):
    """Opens a folder or a `.code-workspace` file. The final screenshot is saved in `tmp_path` as `last.png`."""
    with ExitStack() as stack:

        def open_workspace(workspace, settings, environment):
            directory = tmp_path / "code"
            write_settings(directory, settings)
            server, address = stack.enter_context(run_code_server(directory, vsix, environment))
            browser = stack.enter_context(sync_playwright()).chromium.launch(executable_path=BROWSER)
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            page.set_default_timeout(TIMEOUT_SECONDS * 1000)
            stack.callback(page.screenshot, path=tmp_path / "last.png")
            page.goto(f"{address}?{'folder' if workspace.is_dir() else 'workspace'}={quote(str(workspace))}")
            page.locator(".statusbar").wait_for()
            return Window(page, server, directory)

        yield open_workspace


@pytest.fixture
def shop(repo):
    repo.write(
        "billing/money.py",
        '''
        """Amounts are in cents."""


        def prorate(total, days):
            return round(total * days / 30)


        def tax(total):
            return total // 5
        ''',
    )
    repo.write(
        "billing/refunds.py",
        """
        from billing.money import prorate


        def refund(order):
            return prorate(order.total, order.days_left)
        """,
    )
    repo.commit("Start the shop")
    return repo

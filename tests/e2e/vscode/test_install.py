"""The Install button, with the machine's own `python3`."""

import os
import shutil

from playwright.sync_api import expect

INSTALL_TIMEOUT_MS = 200_000


def test_install_shows_one_line_when_pip_fails_and_works_when_retried(open_window, shop, tmp_path):
    directories = [directory for directory in os.get_exec_path() if not shutil.which("afterword", path=directory)]
    (pip_config := tmp_path / "pip.conf").write_text("[global]\nno-index = true\n")
    environment = {"PATH": os.pathsep.join(directories), "PIP_CONFIG_FILE": str(pip_config), "PIP_COMPILE": "0"}
    window = open_window(shop.root, {}, environment)
    window.status.click()

    window.click_button("Install")
    alert = window.chat.get_by_role("alert")
    expect(alert).to_contain_text("The runtime could not be installed. ERROR:", timeout=INSTALL_TIMEOUT_MS)
    assert len(alert.inner_text()) < 200

    pip_config.write_text("")
    window.click_button("Install")
    expect(window.chat.get_by_role("button", name="Set API key").first).to_be_visible(timeout=INSTALL_TIMEOUT_MS)
    window.send_message("Where is refund defined?")
    window.expect_answer("billing/refunds.py:4")

    # An update has another wheel, and an environment is named after its wheel's digest.
    (environment_directory,) = window.directory.glob("User/globalStorage/afterword.afterword/runtime/*")
    environment_directory.rename(environment_directory.with_name("earlier"))
    window.run_command("Afterword: Restart")
    expect(window.chat.get_by_role("heading", name="Afterword was updated")).to_be_visible()

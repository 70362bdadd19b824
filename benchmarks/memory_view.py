"""Times opening VS Code's Memory view with 10,000 decisions against ten. Run `scripts/dev.py vsix` first."""

import os
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from afterword.memory.store.notes import NoteBody
from support.repository import Repository
from support.user import User
from support.vscode import BROWSER, RUNTIME, Window, run_code_server, write_settings

VSIX = Path(__file__).parents[1] / "vscode-extension/afterword.vsix"
COUNTS, FILE_COUNT, ROUND_COUNT = (10, 10_000), 10, 15
# Resolves to the milliseconds from the next key press until a row with `text` is in the side bar.
MEASURE_SCRIPT = """text => { window.measurement = new Promise(resolve => addEventListener("keydown", () => {
    const start = performance.now(), isShown = () => document.querySelector(".sidebar")?.textContent.includes(text);
    const check = () => (isShown() ? resolve(performance.now() - start) : requestAnimationFrame(check));
    check();
}, { once: true, capture: true })) }"""


def create_user(root, decision_count):
    """Half of the decisions are notes on functions, and half are extracted from conversations."""
    repository = Repository(root)
    for number in range(FILE_COUNT):
        repository.write(f"module{number}.py", f"def handle{number}(order):\n    return order.total\n")
    repository.commit("Start")
    user = User(root)
    user.project.code.refresh()
    memory, resolver = user.project.memory, user.project.create_anchor_resolver()
    with memory.file.transaction():
        for number in range(decision_count // 2):
            anchors = [resolver.create_selection_anchor(f"module{number % FILE_COUNT}.py", (1, 1))]
            body = NoteBody(f"Orders from region{number} are billed monthly.", "decision", anchors=tuple(anchors))
            memory.notes.scopes["repository"].write_revision(None, body)
            prompt = f"Never send invoices to partner{number}, because they bill us."
            turn = memory.episodes.begin_turn(f"session{number}", prompt, directory=str(root), agent="", branch="")
            memory.episodes.finish_turn(turn, "Understood.", "done", anchors)
    assert user.run("memory decisions", count=True).data["total"] == decision_count
    return user


def time_opening(window, user, text):
    """A note is saved while the view is hidden, so that rows from the previous opening do not count."""
    window.page.keyboard.press("ControlOrMeta+B")
    ref = user.remember(text)
    user.project.memory.index_pending()
    window.page.wait_for_timeout(700)
    window.page.evaluate(MEASURE_SCRIPT, text)
    window.page.keyboard.press("ControlOrMeta+B")
    milliseconds = window.page.evaluate("window.measurement")
    user.run("memory forget", ref)
    return milliseconds


def main():
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        directory = Path(name).resolve()
        os.environ["AFTERWORD_HOME"] = name
        (directory / "config.toml").write_text('embedding_model = ""\n')
        users = {count: create_user(directory / f"repository{count}", count) for count in COUNTS}
        write_settings(directory / "code", {"afterword.path": RUNTIME})
        with run_code_server(directory / "code", VSIX, {"DEEPSEEK_API_KEY": ""}) as (server, address):
            browser, windows = playwright.chromium.launch(executable_path=BROWSER), {}
            for count, user in users.items():
                page = browser.new_page(viewport={"width": 1280, "height": 900})
                page.set_default_timeout(300_000)
                page.goto(f"{address}?folder={user.directory}")
                windows[count] = window = Window(page, server, directory / "code")
                window.status.click()
                page.locator(".pane-header h3", has_text="Chat").click()
                window.get_row("Never send invoices").wait_for()
            rounds = [
                [time_opening(windows[count], users[count], f"Round {number} begins.") for count in COUNTS]
                for number in range(ROUND_COUNT)
            ]
    small, large = map(statistics.median, zip(*rounds, strict=True))
    print(f"{COUNTS[0]} decisions: {small:.0f} ms; {COUNTS[1]:,}: {large:.0f} ms; ratio {large / small:.2f}")


if __name__ == "__main__":
    main()

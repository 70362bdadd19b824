"""Typing and scrolling in the VS Code chat, in a conversation of 500 turns against one of 10. The bar is a ratio of 2.

    python3 scripts/dev.py vsix && python3 scripts/dev.py benchmark chat [--rounds N]

It drives the extension in code-server and Chromium, and measures the CPU time of both for real key presses and wheel
events, since a frame's duration would hide any cost below it. The long conversation is measured as it opens, with its
newest turns, and again with all of them shown.
"""

import argparse
import statistics
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import psutil
from playwright.sync_api import expect, sync_playwright

from afterword.config import get_data_directory
from driver import use_empty_data_directory
from support.peers import TIMEOUT_SECONDS
from support.repository import Repository
from support.user import User
from support.vscode import BROWSER, RUNTIME, Window, run_code_server, write_settings

VSIX = Path(__file__).parents[1] / "vscode-extension/afterword.vsix"
SHORT_TURN_COUNT, LONG_TURN_COUNT, WHEEL_EVENT_COUNT = 10, 500, 40
TYPED_TEXT = "Now make the totals round down, and update the tests for it."
ANSWER = "It is in `cart.py:1`.\n\n- Totals are **rounded**.\n\n```python\ndef total(cart): ...\n```"


def store_conversation(root, turn_count):
    episodes = User(root).project.memory.episodes
    for index in range(turn_count):
        prompt = f"Question {index + 1} of {turn_count}?"
        row = episodes.begin_turn(f"session-{turn_count}", prompt, directory=str(root), agent="other", branch="")
        episodes.finish_turn(row, ANSWER, "lookup", changed=["cart.py"])


def read_cpu_seconds():
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2])
    return total


def measure_input(window, round_count):
    """Returns the median CPU milliseconds for a key press and for a wheel event."""

    def type_text():
        window.message_box.press_sequentially(TYPED_TEXT)
        window.message_box.fill("")

    def scroll_turns():
        window.chat.get_by_label("Conversation").hover()
        for index in range(WHEEL_EVENT_COUNT):
            window.page.mouse.wheel(0, -100 if index < WHEEL_EVENT_COUNT / 2 else 100)

    def measure_once(action):
        start = read_cpu_seconds()
        action()
        return 1000 * (read_cpu_seconds() - start)

    return [
        statistics.median(measure_once(action) for _ in range(round_count)) / event_count
        for action, event_count in ((type_text, len(TYPED_TEXT)), (scroll_turns, WHEEL_EVENT_COUNT))
    ]


def open_conversation(window, turn_count):
    window.run_command("Afterword: Show Conversations")
    window.pick_item(f"Question 1 of {turn_count}?")
    expect(window.chat.get_by_text(f"Question {turn_count} of {turn_count}?")).to_be_attached()
    window.expect_answer("starts afresh")


def compare_conversations(window, round_count):
    open_conversation(window, SHORT_TURN_COUNT)
    measure_input(window, 2)  # Warms up, while the window finishes starting.
    first_baseline = measure_input(window, round_count)
    open_conversation(window, LONG_TURN_COUNT)
    results = {f"{LONG_TURN_COUNT} turns": measure_input(window, round_count)}
    while window.chat.locator(".show-earlier").count():
        shown_count = window.chat.locator("article").count()
        window.chat.locator(".show-earlier").click()
        expect(window.chat.locator("article")).not_to_have_count(shown_count)
    window.last_turn.scroll_into_view_if_needed()
    results[f"{LONG_TURN_COUNT} turns, all shown"] = measure_input(window, round_count)
    open_conversation(window, SHORT_TURN_COUNT)
    # Measured before and after, because the JavaScript engines get faster during the run.
    baseline = [statistics.mean(pair) for pair in zip(first_baseline, measure_input(window, round_count), strict=True)]
    results[f"{SHORT_TURN_COUNT} turns"] = baseline
    for name, (typing, scrolling) in results.items():
        print(
            f"{name:22} key press {typing:5.1f} ms ({typing / baseline[0]:.2f}x)"
            f"  wheel event {scrolling:5.1f} ms ({scrolling / baseline[1]:.2f}x)"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    round_count = parser.parse_args().rounds
    with use_empty_data_directory(), tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        repository, directory = Repository(Path(temporary, "shop")), Path(temporary, "code")
        (get_data_directory() / "config.toml").write_text('embedding_model = ""\n')  # No background embedding.
        for turn_count in (SHORT_TURN_COUNT, LONG_TURN_COUNT):
            store_conversation(repository.root, turn_count)
        write_settings(directory, {"afterword.path": RUNTIME, "afterword.agent": ["builtin"]})
        with run_code_server(directory, VSIX, {}) as (server, address):
            page = playwright.chromium.launch(executable_path=BROWSER).new_page()
            page.goto(f"{address}?folder={quote(str(repository.root))}")
            window = Window(page, server, directory)
            window.status.click(timeout=TIMEOUT_SECONDS * 1000)
            expect(window.chat.locator(".welcome")).to_be_visible()
            compare_conversations(window, round_count)


if __name__ == "__main__":
    main()

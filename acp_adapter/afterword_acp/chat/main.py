"""`afterword bot feishu` and `afterword bot wecom`."""

import argparse
import hashlib
import signal
import sys
from contextlib import ExitStack, closing, suppress
from importlib import import_module

from filelock import FileLock, Timeout

from afterword import config
from afterword.errors import UserError
from afterword.extras import require_extra
from afterword.memory.team import get_team_url
from afterword.operations import OPERATIONS, Caller
from afterword.project import Project, ProjectRegistry
from afterword_acp.chat.bot import Bot
from afterword_acp.chat.owner import CODE_TTL_SECONDS
from afterword_acp.chat.platform import Platform
from afterword_acp.chat.state_store import BotStateStore
from afterword_acp.terminal import get_current_directory

_ADAPTERS = {"feishu": "feishu.adapter", "wecom": "wecom"}


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.add_argument("platform", choices=_ADAPTERS)
    parser.add_argument(
        "--allow", metavar="ID,ID", action="append", default=[], help="the user ids that the bot answers"
    )
    parser.add_argument("--link", action="store_true", help="print a one-time code that makes a chat account the owner")
    options = parser.parse_args(argv)
    allowed = ",".join(options.allow).replace(",", " ").split()
    with require_extra(options.platform):
        platform: Platform = import_module(f"afterword_acp.chat.{_ADAPTERS[options.platform]}").from_environment()
    name = f"{options.platform}-{hashlib.sha256(platform.account.encode()).hexdigest()[:16]}"
    state_directory = config.create_private_directory(config.get_data_directory() / "bots")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        try:
            stack.enter_context(FileLock(state_directory / f"{name}.lock", timeout=0))
        except Timeout:
            raise UserError("This bot is already running here. Two would each get some of its messages.") from None
        projects = stack.enter_context(closing(ProjectRegistry(config.load_settings())))
        project = projects.open_project(working_directory := get_current_directory())
        _sync_memory(project)
        bot = stack.enter_context(
            closing(Bot(platform, projects, working_directory, BotStateStore(state_directory / f"{name}.db"), allowed))
        )
        if not allowed:
            _print_status("Nobody is allowed yet. Write to the bot, and your id will be shown here.")
        if options.link:
            _print_status(
                f"Within {CODE_TTL_SECONDS // 60} minutes, send the bot a direct message: /link {bot.link_code.issue()}"
            )

        def on_connected() -> None:
            _print_status(f"Signed in, and answering about {project.workspace.root}.")
            bot.report_interrupted()

        platform.run(bot.handle_message, on_connected)
    return 0


def _sync_memory(project: Project) -> None:
    """Fetches the team's notes at start-up, so that the first answers include them."""
    project.memory.wake_background_tasks()
    if get_team_url():
        try:
            _print_status(OPERATIONS["sync"].run(Caller(project, project.workspace.root), {}).text)
        except UserError as error:
            _print_status(str(error))


def _print_status(text: str) -> None:
    print(f"afterword: {text}", file=sys.stderr, flush=True)

"""`afterword acp`: the proxy on stdio."""

import argparse
import logging
import os
import signal
import socket
import sys

from afterword import config
from afterword.errors import UserError
from afterword.project import ProjectRegistry
from afterword.session.reporting import describe_error
from afterword.storage.background import run_in_background
from afterword_acp import agent_selection, jsonrpc
from afterword_acp.proxy import terminal_auth
from afterword_acp.proxy.relay import Proxy
from afterword_acp.terminal import get_current_directory

log = logging.getLogger(__name__)

PARENT_POLL_SECONDS = 1


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.add_argument(
        "--lsp",
        metavar="ADDRESS",
        help="also serve LSP, by connecting to the editor at this Unix socket or loopback port",
    )
    parser.add_argument("agent", nargs="*", help="after `--`: an ACP agent's command, or `builtin` or `harness`")
    auth_index = argv.index(terminal_auth.SEPARATOR) if terminal_auth.SEPARATOR in argv else None
    options = parser.parse_args(argv[:auth_index])
    projects = ProjectRegistry(config.load_settings())
    agent = agent_selection.select_agent(options.agent, projects)
    if auth_index is not None:
        return terminal_auth.run_login(agent.command, argv[auth_index + 1 :])
    channel = _connect_lsp(options.lsp) if options.lsp else None
    proxy = Proxy(projects, agent, *jsonrpc.claim_stdio(), directory=get_current_directory())
    if channel:
        run_in_background(lambda: _serve_lsp(projects, channel))
    for name in {"SIGTERM", "SIGHUP", "SIGINT"} & signal.Signals.__members__.keys():  # Windows has no SIGHUP.
        signal.signal(signal.Signals[name], lambda *_: proxy.ended.set())
    parent = os.getppid()
    proxy.start()
    # A killed editor closes our stdin, unless one of its other children has inherited the pipe.
    while not proxy.ended.wait(PARENT_POLL_SECONDS) and os.getppid() == parent:
        pass
    proxy.close()
    projects.close()
    return 0


def _connect_lsp(address: str) -> socket.socket:
    """The editor listens, so that Afterword opens no port that other users could reach."""
    if sys.platform == "win32" and not address.isdecimal():
        raise UserError("On Windows, give --lsp the number of a loopback port.")
    try:
        channel = socket.socket(socket.AF_INET if address.isdecimal() else socket.AF_UNIX)
        channel.connect(("127.0.0.1", int(address)) if address.isdecimal() else address)
    except (OSError, OverflowError) as error:
        raise UserError(f"cannot connect to --lsp {address}: {error}. The editor must listen there first.") from None
    return channel


def _serve_lsp(projects: ProjectRegistry, channel: socket.socket) -> None:
    try:
        from afterword_acp.lsp.server import Server

        with channel:
            Server(projects).serve(channel.makefile("rb"), channel.makefile("wb"))
    except Exception as error:
        log.warning("The language server has stopped: %s", describe_error(error))

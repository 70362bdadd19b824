"""`afterword serve`."""

import argparse
import os
import secrets
import socket
import sys
from contextlib import closing, suppress
from urllib.parse import urlsplit

from afterword import config
from afterword.errors import UserError
from afterword.project import ProjectRegistry
from afterword_acp import http_client
from afterword_acp.terminal import get_current_directory

TOKEN_VARIABLE, UPSTREAM_KEY_VARIABLE = "AFTERWORD_TOKEN", "AFTERWORD_UPSTREAM_KEY"
DEFAULT_PORT = 8765


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.add_argument("--upstream", metavar="URL", help="the model API's base address; by default `model_url`")
    parser.add_argument(
        "--port", type=int, default=DEFAULT_PORT, help=f"{DEFAULT_PORT} by default; 0 takes any that is free"
    )
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on; by default this machine only")
    options, settings = parser.parse_args(argv), config.load_settings()
    if not (options.upstream or settings.model_url):
        raise UserError(f"Give --upstream URL, or set `model_url` in {config.get_config_path()}.")
    upstream = http_client.validate_url(options.upstream or settings.model_url, "The upstream")
    key = http_client.read_secret(UPSTREAM_KEY_VARIABLE) or http_client.get_model_key(upstream, settings)
    target = urlsplit(upstream)
    (token, source), is_local = _load_token(), http_client.is_loopback(options.host)

    from afterword_acp.http.gateway import Gateway
    from afterword_acp.http.metrics import Metrics
    from afterword_acp.http.running import run_server
    from afterword_acp.http.turns import TurnTracker

    with _create_listener(options.host, options.port) as listener, closing(ProjectRegistry(settings)) as projects:
        port = listener.getsockname()[1]
        if http_client.is_loopback(target.hostname) and target.port == port:
            raise UserError(f"The upstream {upstream} is this server itself. Give the model's own address.")
        project, metrics = projects.open_project(directory := get_current_directory()), Metrics()
        turns = TurnTracker(project, directory, metrics)
        gateway = Gateway(turns, metrics, upstream=upstream, key=key, token=token, is_local=is_local)
        host = f"[{options.host}]" if ":" in options.host else options.host
        print(f"Serving {project.workspace.root} at http://{host}:{port}/v1 for {upstream}")
        print(f"Clients use the token in {source} as their API key.", flush=True)
        if not key and not http_client.is_loopback(target.hostname):
            print(f"The upstream is sent no key. If it needs one, set {UPSTREAM_KEY_VARIABLE}.", file=sys.stderr)
        if not is_local:
            print("Other machines can connect, and nothing is encrypted. Put TLS in front.", file=sys.stderr)
        run_server(gateway, turns, listener)
    return 0


def _load_token() -> tuple[str, str]:
    """Returns the token and its source. A generated token is saved, so that clients are configured only once."""
    if token := http_client.read_secret(TOKEN_VARIABLE):
        return token, TOKEN_VARIABLE
    file = config.get_data_directory() / "serve-token"
    with suppress(FileExistsError), open(file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
        stream.write(secrets.token_urlsafe(32))
    if not (token := file.read_text(encoding="utf-8-sig").strip()):
        raise UserError(f"{file} is empty. Delete it, and a new token is generated.")
    return token, str(file)


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise UserError(f"Cannot listen on {host}, port {port}: {error}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Otherwise each stream chunk waits 40 ms.
    return listener

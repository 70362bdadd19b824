"""Runs the gateway under uvicorn, and records interrupted turns before exit."""

import asyncio
import socket

import uvicorn

from afterword_acp.http.gateway import RECORD_TIMEOUT_SECONDS, Gateway
from afterword_acp.http.turns import TurnTracker

SHUTDOWN_TIMEOUT_SECONDS = 3  # For responses in progress to complete.


def run_server(gateway: Gateway, turns: TurnTracker, listener: socket.socket) -> None:
    class FlushingServer(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            """Once this returns, uvicorn re-raises the signal without waiting for interrupted requests."""
            await super().shutdown(sockets)
            if interrupted := set(self.server_state.tasks):
                for task in interrupted:
                    task.cancel()  # After a second Ctrl+C, uvicorn has not cancelled it.
                await asyncio.wait(interrupted, timeout=RECORD_TIMEOUT_SECONDS)
            await asyncio.wait([asyncio.wrap_future(turns.executor.last_future)], timeout=RECORD_TIMEOUT_SECONDS)

    config = uvicorn.Config(
        gateway,
        lifespan="off",
        ws="none",
        log_config=None,
        server_header=False,
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
    )
    FlushingServer(config).run([listener])

"""An MCP server on stdio that forwards each message to the proxy's loopback server.

The tools then run in the conversation's own process, and obey its recording switch.
"""

import http.client
import json
import os
import sys
import threading
from contextlib import closing

PORT_VARIABLE, AUTHORIZATION_VARIABLE = "AFTERWORD_MCP_PORT", "AFTERWORD_MCP_AUTHORIZATION"
_INTERNAL_ERROR = -32603


def forward_message(line: bytes) -> bytes:
    """Returns the response to `line`, which is empty for a notification."""
    headers = {"Authorization": os.environ[AUTHORIZATION_VARIABLE], "Content-Type": "application/json"}
    try:
        with closing(http.client.HTTPConnection("127.0.0.1", int(os.environ[PORT_VARIABLE]))) as connection:
            connection.request("POST", "/mcp", line, headers)
            response = connection.getresponse()
            if response.status in (200, 202):
                return response.read()
            reason = f"HTTP {response.status} {response.reason}"
    except (OSError, http.client.HTTPException) as error:
        reason = str(error)
    if (request_id := json.loads(line).get("id")) is None:
        return b""
    failure = {
        "code": _INTERNAL_ERROR,
        "message": f"Afterword did not accept the request ({len(line)} bytes): {reason}",
    }
    return json.dumps({"jsonrpc": "2.0", "id": request_id, "error": failure}).encode()


def main() -> None:
    output_lock = threading.Lock()

    def answer_message(line: bytes) -> None:
        if response := forward_message(line):
            with output_lock:
                sys.stdout.buffer.write(response + b"\n")
                sys.stdout.buffer.flush()

    for line in filter(bytes.strip, sys.stdin.buffer):
        threading.Thread(target=answer_message, args=[line]).start()  # A slow tool must not delay a ping.


if __name__ == "__main__":
    main()

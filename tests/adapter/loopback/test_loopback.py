import socket
import threading
from contextlib import closing

import pytest

from afterword_acp.loopback.client import HOST, send_request
from afterword_acp.loopback.server import LoopbackServer


def test_a_published_server_answers_until_it_is_closed(home):
    assert send_request(str(home), "7", {}, 10) is None
    with closing(LoopbackServer(lambda message: {"echo": message})) as server:
        server.publish("7")
        message = {"text": "é\n" * 100_000}
        assert send_request(str(home), "7", message, 10) == {"echo": message}
        assert send_request(str(home), "8", message, 10) is None
        assert [file.stat().st_mode & 0o077 for file in (home / "endpoints").iterdir()] == [0]
    assert send_request(str(home), "7", {}, 10) is None and not list((home / "endpoints").iterdir())


def test_a_wrong_token_gets_no_response():
    requests = []
    with closing(LoopbackServer(requests.append)) as server:
        port, token, _ = server.endpoint.split()
        with socket.create_connection((HOST, int(port))) as connection:
            connection.sendall(b"0" * len(token) + b"\n")
            assert connection.recv(100) == b"" and not requests


def test_another_program_on_a_stale_port_does_not_receive_the_message(home):
    received = []

    def answer_with_a_wrong_proof():
        with listener.accept()[0] as connection, connection.makefile("rb") as stream:
            received.append(stream.readline())
            connection.sendall(b"wrong\n")
            received.extend(stream)

    with socket.create_server((HOST, 0)) as listener:
        (home / "endpoints").mkdir(parents=True)
        port = listener.getsockname()[1]
        (stale_file := home / f"endpoints/7.{port}").write_text(f"{port} token proof")
        (thread := threading.Thread(target=answer_with_a_wrong_proof)).start()
        assert send_request(str(home), "7", {"prompt": "private"}, 10) is None
        thread.join()
    assert received == [b"token\n"]
    with closing(LoopbackServer(dict)) as server:
        server.publish("8")
        assert not stale_file.exists()


def test_a_failed_handler_raises_in_the_client(home):
    with closing(LoopbackServer(lambda message: message["missing"])) as server:
        server.publish("7")
        with pytest.raises(ConnectionError):
            send_request(str(home), "7", {}, 10)

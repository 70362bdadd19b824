"""An agent process that copies its stdio to and from a loopback port. It crashes when the peer disconnects."""

import os
import socket
import sys
import threading

connection = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def forward_stdin():
    while data := os.read(0, 1 << 16):
        connection.sendall(data)
    os._exit(0)


threading.Thread(target=forward_stdin, daemon=True).start()
while data := connection.recv(1 << 16):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
print("fatal: the heap is exhausted", file=sys.stderr, flush=True)
os._exit(3)

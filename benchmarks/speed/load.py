"""A load generator that costs little of the cores which it shares with the server."""

import json
import re
import selectors
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def post_for(
    port: int,
    token: str,
    bodies: Iterator[Any],
    seconds: float,
    connections: int = 16,
    path: str = "/v1/events",
) -> tuple[int, float]:
    """Keeps one request in flight on each connection. Returns how many were answered 200, and in how long."""
    head = f"POST {path} HTTP/1.1\r\nHost: bench\r\nContent-Type: application/json\r\n"
    head += f"Authorization: Bearer {token}\r\n"

    def send(peer: socket.socket) -> None:
        body = json.dumps(next(bodies))
        peer.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())

    with ExitStack() as stack:
        waiting = stack.enter_context(selectors.DefaultSelector())
        began, answered = time.perf_counter(), 0
        for _ in range(connections):
            peer = stack.enter_context(socket.create_connection(("127.0.0.1", port), timeout=60))
            waiting.register(peer, selectors.EVENT_READ, bytearray())
            send(peer)
        while waiting.get_map():
            if not (ready := waiting.select(60)):
                raise TimeoutError("no reply for a minute")
            for key, _ in ready:
                assert isinstance(key.fileobj, socket.socket)
                if _whole_reply(key.fileobj, key.data):
                    answered += 1
                    if time.perf_counter() - began < seconds:
                        send(key.fileobj)
                    else:
                        waiting.unregister(key.fileobj)
        return answered, time.perf_counter() - began


def _whole_reply(peer: socket.socket, so_far: bytearray) -> bool:
    if not (chunk := peer.recv(65536)):
        raise ConnectionError("the server hung up")
    so_far += chunk
    head, ended, body = so_far.partition(b"\r\n\r\n")
    length = _LENGTH.search(head)
    if not ended or not length or len(body) < int(length[1]):
        return False
    if head[9:12] != b"200":
        raise ConnectionError(so_far.decode())
    so_far.clear()
    return True

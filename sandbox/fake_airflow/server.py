"""A small HTTP/1.1 server on loopback, with keep-alive and a thread for each connection."""

import contextlib
import json
import socket
import socketserver
import ssl
import threading
from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import parse_qs

from sandbox.fake_airflow.wire import Answer, Call


class _Connection(socketserver.StreamRequestHandler):
    """Serves one connection.

    It parses by hand, as http.server's header parser would dominate a call's cost.
    """

    server: "Server"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            while (call := self._read()) and (answer := self.server.respond(call)):
                self.wfile.write(_encode(answer))

    def _read(self) -> Call | None:
        start = self.rfile.readline().split()
        if len(start) != 3 or not start[2].startswith(b"HTTP/"):
            return None
        headers = {}
        while line := self.rfile.readline().strip():
            name, _, value = line.decode("latin-1").partition(":")
            headers[name.lower()] = value.strip()
        length = int(headers.get("content-length", 0))
        body = self.rfile.read(length)
        # The caller was killed between its headers and its body.
        if len(body) < length:
            return None
        path, _, query = start[1].decode().partition("?")
        parsed = json.loads(body) if body else {}
        return Call(start[0].decode(), path, parse_qs(query), parsed, headers.get("authorization", ""))


def _encode(answer: Answer) -> bytes:
    is_page = isinstance(answer.body, str)
    body = (answer.body if is_page else json.dumps(answer.body)).encode()
    headers = {"Content-Type": "text/html" if is_page else "application/json", "Content-Length": len(body)}
    lines = "".join(f"{name}: {value}\r\n" for name, value in {**headers, **answer.headers}.items())
    return f"HTTP/1.1 {answer.status} {HTTPStatus(answer.status).phrase}\r\n{lines}\r\n".encode() + body


class Server(socketserver.ThreadingTCPServer):
    """Serves from the moment it is built.

    When `respond` returns None, the connection closes with no reply.
    """

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 256

    def __init__(
        self, port: int, respond: Callable[[Call], Answer | None], tls: ssl.SSLContext | None
    ) -> None:
        super().__init__(("127.0.0.1", port), _Connection)
        self.respond = respond
        self.port = self.server_address[1]
        self._tls = tls
        self._open: set[socket.socket] = set()
        self._stopping = False
        self._thread = threading.Thread(target=self._accept, name="fake-airflow", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        # One last connection wakes the accepting thread at once, whereas `shutdown` would poll.
        with contextlib.suppress(OSError):
            socket.create_connection(("127.0.0.1", self.port)).close()
        self._thread.join()
        self.server_close()
        self.drop_connections()

    def drop_connections(self) -> None:
        for connection in list(self._open):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def get_request(self) -> tuple[socket.socket, object]:
        connection, address = self.socket.accept()
        if self._tls:
            connection = self._tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        self._open.add(connection)
        return connection, address

    def close_request(self, request: socket.socket | tuple[bytes, socket.socket]) -> None:
        if isinstance(request, socket.socket):
            self._open.discard(request)
        super().close_request(request)

    def _accept(self) -> None:
        while not self._stopping:
            self.handle_request()

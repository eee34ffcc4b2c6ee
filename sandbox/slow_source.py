"""An HTTP source on loopback that takes its time to answer."""

import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class SlowSource(ThreadingHTTPServer):
    """Answers every GET with the number 1, after as many seconds as `delay` returns.

    It serves from the moment it is built. Use it as a context manager.
    """

    def __init__(self, delay: Callable[[], float]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.delay = delay
        self.reads = 0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def table(self, name: str) -> str:
        """Returns the TOML table that connects dagcue to this source."""
        return f'[sources.{name}]\ntype = "http"\nurl = "http://127.0.0.1:{self.server_port}"\n'

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Ignores the error, which means that the caller gave up or was killed."""


class _Handler(BaseHTTPRequestHandler):
    server: SlowSource

    def do_GET(self) -> None:
        self.server.reads += 1
        time.sleep(self.server.delay())
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", "1")
        self.end_headers()
        self.wfile.write(b"1")

    def log_message(self, format: str, *args: Any) -> None:
        pass

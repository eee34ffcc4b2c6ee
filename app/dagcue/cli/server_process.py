"""What each process that gunicorn starts does: it runs the HTTP server, and obeys gunicorn's signals."""

import os
import time
from collections.abc import Iterable
from ipaddress import ip_address, ip_network
from wsgiref.types import StartResponse, WSGIEnvironment

from gunicorn.workers.base import Worker

from dagcue.cli.http_server import HttpServer


class ServerProcess(Worker):  # type: ignore[misc]
    """A gunicorn worker class that serves with waitress."""

    def run(self) -> None:
        """Serves until it is told to stop or its parent dies, and then finishes the requests under way."""
        [listener] = self.sockets
        server = HttpServer(self._call_app, listener.sock, self.cfg.threads, os.getenv("SCRIPT_NAME", ""))
        self._next_heartbeat = 0.0
        while self.alive and self.ppid == os.getppid():
            self._poll(server)
        server.stop_accepting()
        # The other half is for the dagcue worker, which stops next.
        deadline = time.monotonic() + self.cfg.graceful_timeout / 2
        while server.active_channels and time.monotonic() < deadline:
            self._poll(server)
        server.close()

    def _poll(self, server: HttpServer) -> None:
        if time.monotonic() >= self._next_heartbeat:
            self._next_heartbeat = time.monotonic() + 1
            self.notify()
        server.poll()

    def _call_app(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if self._came_by_https(environ):
            environ["wsgi.url_scheme"] = "https"
        body: Iterable[bytes] = self.wsgi(environ, start_response)
        return body

    def _came_by_https(self, environ: WSGIEnvironment) -> bool:
        """Tells whether a proxy that gunicorn trusts, by default a local one, says that TLS was used."""
        headers = self.cfg.secure_scheme_headers.items()
        if not any(environ.get(f"HTTP_{name.replace('-', '_')}") == value for name, value in headers):
            return False
        peer = ip_address(environ["REMOTE_ADDR"])
        return any(each == "*" or peer in ip_network(each) for each in self.cfg.forwarded_allow_ips)

"""The server behind `dagcue serve`: gunicorn keeps the processes, and each has a dagcue worker."""

import errno
import logging
import os
import socket
import sys
import time
from typing import Any

import structlog
from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from dagcue.app import build_app
from dagcue.cli.server_process import ServerProcess
from dagcue.config.settings import Settings
from dagcue.services.operations.startup import build_runtime
from dagcue.services.runtime.runtime import Runtime
from dagcue.worker.worker import STOP_SECONDS, Worker

log = structlog.get_logger()

THREADS = 16
# After a SIGKILL, the old server's processes take a moment to notice and release the port.
_BIND_SECONDS = 3


def listen(host: str, port: int) -> socket.socket:
    """Binds the port, retrying briefly while it is in use. Exits with a one-line error if that fails."""
    deadline = time.monotonic() + _BIND_SECONDS
    while True:
        try:
            return socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
                sys.exit(f"dagcue: cannot listen on {host}:{port}: {cause}")
        time.sleep(0.1)


class _GunicornLogger(Logger):  # type: ignore[misc]
    """Sends gunicorn's warnings through dagcue's own log."""

    def setup(self, cfg: Any) -> None:
        self.error_log.propagate = True
        self.error_log.setLevel(logging.WARNING)


class Server(BaseApplication):  # type: ignore[misc]
    """Runs gunicorn on a socket that is already bound."""

    def __init__(
        self, settings: Settings, listener: socket.socket, processes: int, *, with_worker: bool
    ) -> None:
        self._settings, self._with_worker = settings, with_worker
        host, port, *_ = listener.getsockname()
        self._url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        self._rt: Runtime | None = None
        self._worker: Worker | None = None
        self._options = {
            "bind": f"fd://{listener.detach()}",
            "workers": processes,
            "worker_class": ServerProcess,
            "threads": THREADS,
            "graceful_timeout": 2 * STOP_SECONDS,
            "logger_class": _GunicornLogger,
            "control_socket_disable": True,
            "post_worker_init": lambda _: log.info("serving", url=self._url, worker=with_worker),
            "worker_exit": lambda _, __: self._stop(),
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        """Builds the application and starts the worker.

        It runs in each forked process, because threads and connections do not survive a fork.
        """
        self._rt = build_runtime(self._settings)
        self._rt.presence.keep_alive()
        if not self._with_worker:
            # Links to runs need each Airflow's version, and for MWAA its address.
            for airflow in self._rt.airflows.values():
                airflow.warm()
            return build_app(self._rt)
        worker = self._worker = Worker(self._rt)
        worker.start()
        return build_app(self._rt, lambda: worker.is_alive)

    def _stop(self) -> None:
        if self._worker:
            self._worker.stop()
        if self._rt:
            self._rt.close()
            log.info("stopped")

"""The HTTP server of each process: waitress, with limits on how long a client may take.

One thread reads whole requests and sends replies, so a slow client never occupies a thread of the
application. gunicorn's own threaded worker reads in those threads, with no time-out.
"""

import logging
import socket
import time
from typing import Any
from wsgiref.types import WSGIApplication

from waitress import wasyncore
from waitress.adjustments import Adjustments
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import TcpWSGIServer
from waitress.task import ErrorTask, ThreadedTaskDispatcher, WSGITask

from dagcue.api.bodies import MAX_BODY_BYTES, TOO_LARGE
from dagcue.api.problems import problem_response

# A connection is closed if the client has neither sent nor read anything for this long.
IDLE_SECONDS = 10.0
# It is also closed if one request has been arriving for this long.
REQUEST_SECONDS = 60.0
# During an outage, a request that has waited this long for a thread is refused without trying.
QUEUE_SECONDS = 1.0
_SWEEP_SECONDS = 0.5
# While stopping, an idle connection stays open this long, in case a request is already on its way.
_STOPPING_IDLE_SECONDS = 0.5
_MAX_CONNECTIONS = 1000
# The application enforces the exact limit. This one also counts the framing of chunks, and it is higher so
# that a client which sends a little too much can finish, and read the refusal.
_MAX_BUFFERED_BYTES = 8 * MAX_BODY_BYTES


class _Request(HTTPRequestParser):  # type: ignore[misc]
    def __init__(self, adj: Adjustments) -> None:
        super().__init__(adj)
        self.began_at = self.queued_at = time.monotonic()


def _write_problem(task: Any, status: int, detail: str) -> None:
    reply = problem_response(status, detail)
    task.status, task.content_length = reply.status, reply.content_length
    task.response_headers.extend(reply.headers)
    task.complete = True
    task.set_close_on_finish()
    task.write(reply.get_data())


class _RefusalTask(ErrorTask):  # type: ignore[misc]
    """Answers a request that waitress refuses, in the format of the API's other errors."""

    def execute(self) -> None:
        error = self.request.error
        _write_problem(self, error.code, TOO_LARGE if error.code == 413 else error.body)


class _ApplicationTask(WSGITask):  # type: ignore[misc]
    """Calls the application, unless the request has queued behind others that ended in a 503.

    Otherwise each of a long queue would wait out the database's time-out in its turn.
    """

    def execute(self) -> None:
        server, queued_at = self.channel.server, self.request.queued_at
        if server.is_stopping:
            self.set_close_on_finish()
        if queued_at < min(server.unavailable_at, time.monotonic() - QUEUE_SECONDS):
            _write_problem(self, 503, "dagcue is busy with requests that wait for something which is down.")
            return
        super().execute()
        if self.status.startswith("503"):
            server.unavailable_at = time.monotonic()


class _Connection(HTTPChannel):  # type: ignore[misc]
    parser_class = _Request
    task_class = _ApplicationTask
    error_task_class = _RefusalTask

    def writable(self) -> bool:
        """Tells whether there is output to send, and no thread is sending it. The loop would spin on that."""
        if not super().writable() or not self.outbuf_lock.acquire(blocking=False):
            return False
        self.outbuf_lock.release()
        return True

    def send_continue(self) -> None:
        """Asks for the body, unless the request has none or has been refused for its size."""
        if not self.request.completed:
            super().send_continue()

    def is_overdue(self) -> bool:
        """Tells whether the client has taken too long to send a request, or to read a reply."""
        # A thread pauses when this much output is unread, so then it is the client that holds things up.
        if self.requests and self.total_outbufs_len <= self.adj.outbuf_high_watermark:
            return False
        if self.request and time.monotonic() - self.request.began_at > REQUEST_SECONDS:
            return True
        is_unused = not self.request and not self.total_outbufs_len
        limit = _STOPPING_IDLE_SECONDS if is_unused and self.server.is_stopping else IDLE_SECONDS
        return bool(time.time() - self.last_activity > limit)


class HttpServer(TcpWSGIServer):  # type: ignore[misc]
    """Serves an application on a socket that is already bound, for as long as `poll` is called."""

    channel_class = _Connection

    def __init__(self, app: WSGIApplication, listener: socket.socket, threads: int, prefix: str = "") -> None:
        self.is_stopping = False
        # When the application last answered 503, on the monotonic clock.
        self.unavailable_at = 0.0
        self._next_sweep = 0.0
        self._health_thread = ThreadedTaskDispatcher()
        self._health_thread.set_thread_count(1)
        # It would warn of every request that waits for a thread.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        settings = Adjustments(
            threads=threads,
            url_prefix=prefix,
            ident="dagcue",
            backlog=2048,
            connection_limit=_MAX_CONNECTIONS,
            max_request_body_size=_MAX_BUFFERED_BYTES,
            recv_bytes=65536,
            log_socket_errors=False,
            # The application decides which forwarding headers to trust.
            clear_untrusted_proxy_headers=False,
        )
        address = (listener.family, listener.type, listener.proto, listener.getsockname())
        super().__init__(app, _sock=listener, adj=settings, sockinfo=address, bind_socket=False)

    def poll(self) -> None:
        """Waits briefly for the network, handles what has come, and closes connections that are overdue."""
        wasyncore.loop(_SWEEP_SECONDS, use_poll=True, map=self._map, count=1)
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _SWEEP_SECONDS
            for connection in list(self.active_channels.values()):
                if connection.is_overdue():
                    connection.handle_close()

    def stop_accepting(self) -> None:
        """Takes no new connection, and closes each open one after its next reply."""
        self.accepting, self.is_stopping = False, True

    def add_task(self, connection: _Connection) -> None:
        """Queues a whole request. `/healthz` has its own thread, in case the others are all busy."""
        request = connection.requests[0]
        request.queued_at = time.monotonic()
        is_health_check = not request.error and request.command in ("GET", "HEAD")
        if is_health_check and request.path.endswith("/healthz"):
            self._health_thread.add_task(connection)
        else:
            super().add_task(connection)

    def close(self) -> None:
        """Closes every connection, and lets the threads end."""
        for threads in (self.task_dispatcher, self._health_thread):
            threads.set_thread_count(0)
        for connection in list(self.active_channels.values()):
            connection.handle_close()
        super().close()

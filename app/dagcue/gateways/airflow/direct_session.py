"""Detects an Airflow's version and keeps its credentials current, on behalf of all threads."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from dagcue.config.settings import AirflowSettings
from dagcue.core.airflow import Unavailable
from dagcue.gateways.airflow import credentials, replies
from dagcue.gateways.airflow.session import ROOTS, Server
from dagcue.gateways.airflow.transport import CallFailed, Reply, Request, Transport
from dagcue.gateways.protocols import Timing

T = TypeVar("T")

# How long to wait before logging in again, after a refused login or after a 401 or 403 that a new login did
# not cure.
LOGIN_PAUSE_SECONDS = 10.0


class _Cached(Generic[T]):
    """A cached value that one thread fetches for all. The threads that waited for it share a failure too.

    After a persistent failure, such as a wrong password, it is not fetched again for `pause` seconds.
    """

    def __init__(self, clock: Callable[[], float], pause: float = LOGIN_PAUSE_SECONDS) -> None:
        self.value: T | None = None
        self._pause = pause
        self._clock = clock
        self._lock = threading.Lock()
        self._failure: Unavailable | None = None
        self._retry_at = 0.0

    def get(self, fetch: Callable[[], T]) -> T:
        """Returns the cached value, calling `fetch` if there is none. Raises `CallFailed` on failure."""
        asked_at = self._clock()
        with self._lock:
            if self.value is not None:
                return self.value
            if self._failure is None or asked_at >= self._retry_at:
                try:
                    self.value = fetch()
                except CallFailed as failed:
                    # Even if this fetch reached Airflow, the call that needed its value was never sent.
                    self._failure = replace(failed.outcome, reached=False)
                    self._retry_at = self._clock() + (self._pause if failed.persistent else 0)
                else:
                    return self.value
            raise CallFailed(self._failure)

    def forget(self, stale: T | None) -> None:
        """Drops the cached value, unless another thread has already replaced `stale`."""
        with self._lock:
            if self.value is stale:
                self.value = None


@dataclass
class _Authorization:
    """An Authorization header, and the errors that a new one would not cure."""

    header: str | None
    # Until when a new login is known not to help. The key is True for refused credentials, and False for a
    # missing permission.
    skip_login_until: dict[bool, float] = field(default_factory=dict)


class DirectSession:
    """Implements `Session` for an Airflow that has a `url`, and takes a password or a token."""

    def __init__(
        self, settings: AirflowSettings, clock: Callable[[], float], timing: Timing | None = None
    ) -> None:
        self._transport = Transport(settings, timing)
        self.name = self._transport.name
        self.major = 3
        self._settings = settings
        self._clock = clock
        self._server: _Cached[Server] = _Cached(clock, pause=0)
        # A password gives a different header on each version, while a token gives the same on both.
        for_3: _Cached[_Authorization] = _Cached(clock)
        self._authorizations = {3: for_3, 2: _Cached(clock) if credentials.uses_password(settings) else for_3}

    def web_url(self) -> str:
        return self._settings.web_url or self._settings.url

    def server(self, *, refresh: bool = False) -> Server:
        if refresh:
            self._server.forget(self._server.value)
        return self._server.get(self._detect)

    def sign_in(self) -> None:
        self._authorization(self.server().major)

    def call(self, server: Server, request: Request) -> Reply:
        try:
            reply = self._send(server.major, replace(request, path=ROOTS[server.major] + request.path))
        except CallFailed as failed:
            # An Airflow that is down may come back as another version.
            if not failed.outcome.reached:
                self._server.forget(server)
            raise
        # Each version answers like this on the other's paths, so the version may have changed.
        if reply.status in (404, 405) and not replies.absence(reply):
            self._server.forget(server)
        return reply

    def close(self) -> None:
        self._transport.close()

    def _send(self, major: int, request: Request) -> Reply:
        """Sends a request with the current credentials.

        It is sent a second time only after a 401 or 403, which had no effect, and only with new credentials.
        """
        used = self._authorization(major)
        reply = self._transport.send(request, used.header)
        if reply.status not in (401, 403):
            return reply
        if self._clock() < used.skip_login_until.get(replies.credentials_refused(reply), float("-inf")):
            return reply
        self._authorizations[major].forget(used)
        fresh = self._authorization(major)
        if fresh.header != used.header:
            reply = self._transport.send(request, fresh.header)
        if reply.status in (401, 403):
            fresh.skip_login_until[replies.credentials_refused(reply)] = self._clock() + LOGIN_PAUSE_SECONDS
        return reply

    def _authorization(self, major: int) -> _Authorization:
        """Returns the current credentials for that major version, obtaining them if necessary."""

        def fetch() -> _Authorization:
            return _Authorization(credentials.obtain(self._settings, self._transport, major))

        # A token file is read for every call, so that a new token is used before the old one expires.
        return fetch() if self._settings.token_file else self._authorizations[major].get(fetch)

    def _detect(self) -> Server:
        """Finds Airflow's version by asking on the root of each API in turn."""
        failures = []
        for major, root in ROOTS.items():
            request = Request("GET", f"{root}/version")
            # Airflow needs no credentials here, but the gateway of a managed Airflow requires its token.
            if credentials.uses_password(self._settings):
                reply = self._transport.send(request, None)
            else:
                reply = self._send(major, request)
            if reply.status == 200 and isinstance(reply.json, dict) and "version" in reply.json:
                self.major = major
                return Server(str(reply.json["version"]), major)
            failures.append(reply)
            if reply.status == 429 or reply.status >= 500:
                break
        # One of the two paths always gives a 404, so any other reply is more informative.
        informative = next((reply for reply in failures if reply.status != 404), failures[0])
        raise CallFailed(replies.unavailable(self.name, informative))

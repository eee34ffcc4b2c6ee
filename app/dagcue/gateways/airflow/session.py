"""What all threads share of one Airflow: its version and the current credentials."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from dagcue.config.settings import AirflowSettings
from dagcue.core.airflow import Unavailable
from dagcue.gateways.airflow import credentials, replies
from dagcue.gateways.airflow.transport import CallFailed, Reply, Request, Transport
from dagcue.gateways.protocols import Timing

T = TypeVar("T")

# After a refused login, or a refusal that a fresh login did not cure, no login for this long.
LOGIN_PAUSE_SECONDS = 10.0
_ROOTS = {3: "/api/v2", 2: "/api/v1"}


class _Shared(Generic[T]):
    """A value that one thread fetches for all. Those that waited for it share a failure too."""

    def __init__(self, clock: Callable[[], float], pause: float = LOGIN_PAUSE_SECONDS) -> None:
        self.value: T | None = None
        self._pause = pause
        self._clock = clock
        self._lock = threading.Lock()
        self._failure: Unavailable | None = None
        self._quiet_until = 0.0

    def get(self, fetch: Callable[[], T]) -> T:
        asked_at = self._clock()
        with self._lock:
            if self.value is not None:
                return self.value
            if self._failure is None or asked_at >= self._quiet_until:
                try:
                    self.value = fetch()
                except CallFailed as failed:
                    # Whatever became of this fetch, the call that needed it was never sent.
                    self._failure = replace(failed.outcome, reached=False)
                    self._quiet_until = self._clock() + (self._pause if failed.lasting else 0)
                else:
                    return self.value
            raise CallFailed(self._failure)

    def forget(self, stale: T | None) -> None:
        """Does nothing if another thread has already replaced it."""
        with self._lock:
            if self.value is stale:
                self.value = None


@dataclass(frozen=True)
class Server:
    version: str
    # 2 or 3: which API it speaks.
    major: int


@dataclass
class _Pass:
    header: str | None
    # Until when each kind of refusal is known not to be cured by another login.
    futile_until: dict[bool, float] = field(default_factory=dict)


class Session:
    def __init__(
        self, settings: AirflowSettings, clock: Callable[[], float], timing: Timing | None = None
    ) -> None:
        self._transport = Transport(settings, timing)
        self.name = self._transport.name
        # The last that was known, for links.
        self.major = 3
        self._settings = settings
        self._clock = clock
        self._server: _Shared[Server] = _Shared(clock, pause=0)
        # A password becomes a different header on each version; a token is the same on both.
        for_3: _Shared[_Pass] = _Shared(clock)
        self._passes = {3: for_3, 2: _Shared(clock) if credentials.uses_password(settings) else for_3}

    def server(self, *, afresh: bool = False) -> Server:
        if afresh:
            self._server.forget(self._server.value)
        return self._server.get(self._detect)

    def sign_in(self) -> None:
        self._pass(self.server().major)

    def call(self, server: Server, request: Request) -> Reply:
        """Sends a request under the API's root."""
        try:
            reply = self._send(server.major, replace(request, path=_ROOTS[server.major] + request.path))
        except CallFailed as failed:
            # An Airflow that is down may come back as another version.
            if not failed.outcome.reached:
                self._server.forget(server)
            raise
        # How each version answers on the other's paths.
        if reply.status in (404, 405) and not replies.absence(reply):
            self._server.forget(server)
        return reply

    def close(self) -> None:
        self._transport.close()

    def _send(self, major: int, request: Request) -> Reply:
        """Sends again only after a 401 or 403, which had no effect, and only with new credentials."""
        used = self._pass(major)
        reply = self._transport.send(request, used.header)
        if reply.status not in (401, 403):
            return reply
        if self._clock() < used.futile_until.get(replies.credentials_refused(reply), float("-inf")):
            return reply
        self._passes[major].forget(used)
        fresh = self._pass(major)
        if fresh.header != used.header:
            reply = self._transport.send(request, fresh.header)
        if reply.status in (401, 403):
            fresh.futile_until[replies.credentials_refused(reply)] = self._clock() + LOGIN_PAUSE_SECONDS
        return reply

    def _pass(self, major: int) -> _Pass:
        def fetch() -> _Pass:
            return _Pass(credentials.obtain(self._settings, self._transport, major))

        # A token file is read for every call, so a replacement counts before the old token expires.
        return fetch() if self._settings.token_file else self._passes[major].get(fetch)

    def _detect(self) -> Server:
        answers = []
        for major, root in _ROOTS.items():
            request = Request("GET", f"{root}/version")
            # Airflow asks no credentials here, but the gateway of a managed one wants its token.
            if credentials.uses_password(self._settings):
                reply = self._transport.send(request, None)
            else:
                reply = self._send(major, request)
            if reply.status == 200 and isinstance(reply.json, dict) and "version" in reply.json:
                self.major = major
                return Server(str(reply.json["version"]), major)
            answers.append(reply)
            if reply.status == 429 or reply.status >= 500:
                break
        # One of the two paths is always a 404, so any other answer says more.
        telling = next((reply for reply in answers if reply.status != 404), answers[0])
        raise CallFailed(replies.unavailable(self.name, telling))

"""Keeps a session with an MWAA environment current, on behalf of all threads."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta

from dagcue.config.settings import AirflowSettings
from dagcue.core.airflow import Unavailable
from dagcue.core.backoff import backoff
from dagcue.gateways.airflow import replies
from dagcue.gateways.airflow.mwaa_login import Login, log_in
from dagcue.gateways.airflow.session import Server
from dagcue.gateways.airflow.transport import CallFailed, Reply, Request, Transport
from dagcue.gateways.protocols import Timing

# AWS ends a session after 12 hours.
RENEW_AFTER_SECONDS = 11 * 3600
# How long a new session is relied on, when its calls fail in a way that a newer one is unlikely to cure.
SETTLE_SECONDS = 60
_LONGEST_PAUSE = timedelta(minutes=1)
_REDIRECTS = (302, 303, 307)
_VERSION = Request("GET", "/version")


@dataclass
class _Current:
    login: Login
    server: Server
    since: float
    renew_at: float
    # The statuses that signing in again did not cure, each with the time until which that is assumed.
    uncured_until: dict[int, float] = field(default_factory=dict)


class MwaaSession:
    """Implements `Session` for an MWAA environment. One thread signs in at a time, with back-off."""

    def __init__(
        self, settings: AirflowSettings, clock: Callable[[], float], timing: Timing | None = None
    ) -> None:
        self._transport = Transport(settings, timing)
        self.name = self._transport.name
        self.major = 3
        self._settings, self._clock = settings, clock
        self._signing_in = threading.Lock()
        self._current: _Current | None = None
        self._failure: Unavailable | None = None
        self._failures, self._retry_at = 0, 0.0

    def web_url(self) -> str | None:
        """Returns the web server's address for links, or None until a sign-in has shown it and the version.

        It never waits, because links are built inside transactions.
        """
        if self._current:
            return self._settings.web_url or self._transport.url
        if not self._signing_in.locked() and self._clock() >= self._retry_at:
            threading.Thread(target=self._sign_in_quietly, name="mwaa", daemon=True).start()
        return None

    def server(self, *, refresh: bool = False) -> Server:
        current = self._session()
        if refresh:
            current.server = self._server_in(self.call(current.server, _VERSION), current.server.major)
        return current.server

    def sign_in(self) -> None:
        self._session()

    def call(self, server: Server, request: Request) -> Reply:
        """Sends a request under the API's root, and once more if a new session may cure its refusal."""
        used = self._session()
        reply = self._send(used, server, request)
        if _is_refusal(reply) and self._clock() >= used.uncured_until.get(reply.status, 0):
            fresh = self._session(refused=used)
            reply = self._send(fresh, server, request)
            if _is_refusal(reply):
                fresh.uncured_until[reply.status] = self._clock() + SETTLE_SECONDS
        if reply.status == 403 and replies.detail(reply) and not replies.credentials_refused(reply):
            cause = (
                f"{self.name} denied the call (HTTP 403); the Airflow role on which "
                "airflow:CreateWebLoginToken is allowed must be User or higher"
            )
            raise CallFailed(replace(replies.unavailable(self.name, reply), cause=cause), status=403)
        if reply.status in _REDIRECTS:
            cause = f"{self.name} did not accept a new session, and redirected the call (HTTP {reply.status})"
            raise CallFailed(replace(replies.unavailable(self.name, reply), cause=cause), status=reply.status)
        return reply

    def close(self) -> None:
        self._transport.close()

    def _send(self, current: _Current, server: Server, request: Request) -> Reply:
        if server.major != current.server.major:
            raise CallFailed(Unavailable(f"{self.name} has just changed its version", reached=False))
        try:
            reply = current.login.send(self._transport, request)
        except CallFailed:
            # An address that has been given up may refuse connections, or take them and drop them.
            _renew_soon(current)
            raise
        if reply.status in (404, 405) and not replies.absence(reply):
            _renew_soon(current)
        return reply

    def _session(self, refused: _Current | None = None) -> _Current:
        """Returns a session other than `refused`, signing in if necessary.

        One that is due for renewal still serves the other threads, and this one too if the renewal fails.
        """
        seen = self._current
        usable = seen if seen is not refused else None
        if usable and (self._clock() < usable.renew_at or self._signing_in.locked()):
            return usable
        with self._signing_in:
            if self._current and self._current is not seen:
                return self._current
            try:
                return self._sign_in_or_back_off()
            except CallFailed:
                if usable:
                    return usable
                raise

    def _sign_in_or_back_off(self) -> _Current:
        if self._failure and self._clock() < self._retry_at:
            raise CallFailed(self._failure)
        try:
            login = log_in(self._settings, self._transport, self.major)
            server = self._server_in(login.send(self._transport, _VERSION), login.major)
        except CallFailed as failed:
            # Even if the sign-in reached Airflow, the call that needed it was never sent.
            self._failure = replace(failed.outcome, reached=False)
            self._failures += 1
            pause = backoff(self._failures, _LONGEST_PAUSE).total_seconds()
            self._retry_at = self._clock() + max(pause, failed.outcome.retry_after or 0)
            raise CallFailed(self._failure) from None
        now = self._clock()
        self.major, self._failure, self._failures = login.major, None, 0
        self._current = _Current(login, server, now, now + RENEW_AFTER_SECONDS)
        return self._current

    def _sign_in_quietly(self) -> None:
        with suppress(CallFailed):
            self._session()

    def _server_in(self, reply: Reply, major: int) -> Server:
        if reply.status != 200 or not isinstance(reply.json, dict) or "version" not in reply.json:
            raise CallFailed(replies.unavailable(self.name, reply))
        return Server(str(reply.json["version"]), major)


def _is_refusal(reply: Reply) -> bool:
    """Tells whether a reply may mean that the session has ended. A redirect leads to the sign-in page."""
    return reply.status in (*_REDIRECTS, 401, 403)


def _renew_soon(current: _Current) -> None:
    """Brings the renewal forward, because the environment may have a new address or a new version."""
    current.renew_at = current.since + SETTLE_SECONDS

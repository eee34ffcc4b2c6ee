"""One HTTP exchange with Airflow: sent once, with a time-out, through apache-airflow-client.

The client is only the transport. Its typed models reject the replies of other Airflow versions, even
after a run was created, so replies are read as plain JSON.
"""

import json
import queue
import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode, urlsplit

from urllib3 import exceptions

from dagcue import __version__
from dagcue.config.settings import AirflowSettings
from dagcue.core.airflow import Unavailable
from dagcue.gateways.airflow.links import base_url
from dagcue.gateways.protocols import Timing

if TYPE_CHECKING:
    from airflow_client.client import ApiClient

# Airflow 3's server closes a connection after 5 idle seconds. A request that crosses that close is lost
# with its outcome unknown, so a connection that old is not used again.
_FRESH_SECONDS = 4.0
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def load_client() -> None:
    """Takes two seconds the first time, which whoever waits briefly for a call should not count."""
    import_module("airflow_client.client")


class CallFailed(Exception):
    """Carries an `Unavailable` up to the gateway's public methods, which return it."""

    def __init__(self, outcome: Unavailable, *, lasting: bool = False, status: int | None = None) -> None:
        super().__init__(outcome.cause)
        self.outcome = outcome
        self.status = status
        # Trying again at once would fail in the same way, as with a wrong password.
        self.lasting = lasting


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: Mapping[str, Any] | None = None
    body: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    # None unless the body is JSON.
    json: Any


@dataclass
class _Lane:
    """One connection, and with it the right to have one call in flight."""

    client: "ApiClient | None" = None
    used_at: float = 0.0

    def disconnect(self) -> None:
        if self.client is not None:
            pools = self.client.rest_client.pool_manager.pools
            for key in pools.keys():  # noqa: SIM118 - this container refuses iteration
                pools[key].close()
            pools.clear()


class Transport:
    def __init__(self, settings: AirflowSettings, timing: Timing | None = None) -> None:
        self.name = f"Airflow '{settings.name}'"
        self._settings, self._timing = settings, timing
        self._timeout = settings.timeout.total_seconds()
        self._all = [_Lane() for _ in range(settings.max_concurrent)]
        # Last in, first out: light traffic stays on one warm connection.
        self._free: queue.LifoQueue[_Lane] = queue.LifoQueue()
        for lane in self._all:
            self._free.put(lane)

    def send(self, request: Request, authorization: str | None) -> Reply:
        try:
            lane = self._free.get(timeout=self._timeout)
        except queue.Empty:
            cause = f"{self.name} has been busy with earlier calls for {self._timeout:g} s"
            raise CallFailed(Unavailable(cause, reached=False)) from None
        try:
            if time.monotonic() - lane.used_at > _FRESH_SECONDS:
                lane.disconnect()
            lane.client = lane.client or self._new_client()
            return self._timed(lane.client, request, authorization)
        except (exceptions.HTTPError, OSError) as error:
            lane.disconnect()
            phrase, reached = _describe(error, self._timeout)
            raise CallFailed(Unavailable(f"{self.name} {phrase}", reached)) from None
        finally:
            lane.used_at = time.monotonic()
            self._free.put(lane)

    def close(self) -> None:
        for lane in self._all:
            lane.disconnect()

    def _timed(self, client: "ApiClient", request: Request, authorization: str | None) -> Reply:
        began, failed = time.monotonic(), True
        try:
            reply = self._exchange(client, request, authorization)
            # Other refusals, such as 404 and 409, are answers that dagcue asks for.
            failed = reply.status in (401, 403, 429) or reply.status >= 500
            return reply
        finally:
            if self._timing:
                self._timing(self._settings.name, time.monotonic() - began, failed)

    def _exchange(self, client: "ApiClient", request: Request, authorization: str | None) -> Reply:
        from airflow_client.client.exceptions import ApiException

        headers = {"Accept": "application/json", "User-Agent": f"dagcue/{__version__}"}
        if authorization:
            headers["Authorization"] = authorization
        if request.body is not None:
            headers["Content-Type"] = "application/json"
        url = client.configuration.host + request.path
        if request.query:
            url += "?" + urlencode(request.query, doseq=True)
        try:
            response = client.call_api(request.method, url, headers, request.body, None, self._timeout)
        except ApiException as wrapped:
            # The client wraps TLS errors, and no others.
            raise wrapped.__context__ or exceptions.SSLError() from None
        return Reply(response.status, response.headers, _parse(response.response.data))

    def _new_client(self) -> "ApiClient":
        # Takes two seconds, which commands that never call Airflow should not pay.
        from airflow_client.client import ApiClient, Configuration

        url, ca_file = base_url(self._settings.url), self._settings.ca_file
        if not url.startswith(("http://", "https://")):
            raise exceptions.LocationValueError
        configuration = Configuration(
            host=url,
            ssl_ca_cert=str(ca_file) if ca_file else None,
            # Also turns off redirects, which would repeat a POST or carry a token elsewhere.
            retries=False,
            connection_pool_maxsize=1,
            # None takes HTTPS_PROXY and its like from the environment.
            proxy="" if urlsplit(url).hostname in _LOOPBACK else None,
        )
        return ApiClient(configuration)


def _parse(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def _describe(error: BaseException, timeout: float) -> tuple[str, bool]:
    """What happened, and whether the request may have arrived. An error's own text can hold the URL."""
    match error:
        case exceptions.ProxyError():
            phrase, reached = _describe(error.original_error, timeout)
            return f"is behind a proxy that {phrase}", reached
        case exceptions.NameResolutionError():
            return "has a host name that does not resolve", False
        case exceptions.NewConnectionError() if isinstance(error.__cause__, ConnectionRefusedError):
            return "refused the connection", False
        case exceptions.NewConnectionError():
            return "cannot be reached over the network", False
        case exceptions.ConnectTimeoutError():
            return f"did not accept the connection within {timeout:g} s", False
        case exceptions.TimeoutError() | TimeoutError():
            return f"did not answer within {timeout:g} s", True
        case exceptions.SSLError():
            return _describe_tls(error.args[0] if error.args else None)
        case exceptions.LocationValueError():
            return "has a url that is not an http or https address", False
    return "closed the connection without a whole answer", True


def _describe_tls(cause: object) -> tuple[str, bool]:
    if isinstance(cause, ssl.SSLCertVerificationError):
        why = getattr(cause, "verify_message", "not verified").rstrip(".")
        return f"has a certificate that is not trusted ({why}); for a private CA, set ca_file", False
    reason = str(getattr(cause, "reason", ""))
    if isinstance(cause, FileNotFoundError | PermissionError | IsADirectoryError) or "NO_CERT" in reason:
        return "has a ca_file that cannot be read as PEM certificates", False
    if "HANDSHAKE" in reason or reason == "WRONG_VERSION_NUMBER":
        return "failed the TLS handshake; check whether its url should start with http://", False
    # TLS can also break after the request has gone.
    return "broke off the TLS connection", True

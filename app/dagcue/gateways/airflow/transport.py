"""Makes single HTTP calls to Airflow through apache-airflow-client, with a timeout and no retries.

That library serves only as the transport. Its typed models reject the replies of other Airflow versions, even
after a run was created, so replies are read as plain JSON.
"""

import json
import queue
import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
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

# Airflow 3's server closes a connection after 5 idle seconds. A request that is sent just then is lost and
# its outcome is unknown, so a connection that has been idle for this long is not reused.
_MAX_IDLE_SECONDS = 4.0
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def load_client() -> None:
    """Imports the client library. That takes two seconds, which should not count against a short timeout."""
    import_module("airflow_client.client")


class CallFailed(Exception):
    """Carries an `Unavailable` up to the gateway's public methods, which return it."""

    def __init__(self, outcome: Unavailable, *, persistent: bool = False, status: int | None = None) -> None:
        super().__init__(outcome.cause)
        self.outcome = outcome
        self.status = status
        # Whether an immediate retry would fail in the same way, as with a wrong password.
        self.persistent = persistent


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: Mapping[str, Any] | None = None
    body: Mapping[str, Any] | None = None
    # Only MWAA takes these two, and they hold its secrets.
    form: Mapping[str, str] | None = field(default=None, repr=False)
    cookie: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    # This is None unless the body is JSON.
    json: Any


@dataclass
class _Connection:
    """One HTTP connection. A thread must take one from the pool to make a call."""

    client: "ApiClient | None" = None
    used_at: float = 0.0

    def disconnect(self) -> None:
        if self.client is not None:
            pools = self.client.rest_client.pool_manager.pools
            for key in pools.keys():  # noqa: SIM118 - this container refuses iteration
                pools[key].close()
            pools.clear()


class Transport:
    """A pool of `max_concurrent` connections to one Airflow, which limits the calls in flight."""

    def __init__(self, settings: AirflowSettings, timing: Timing | None = None) -> None:
        self.name = f"Airflow '{settings.name}'"
        self._settings, self._timing = settings, timing
        # For MWAA, signing in sets this.
        self.url = settings.url
        self._timeout = settings.timeout.total_seconds()
        self._connections = [_Connection() for _ in range(settings.max_concurrent)]
        # The pool is last in, first out, so that light traffic stays on one open connection.
        self._free: queue.LifoQueue[_Connection] = queue.LifoQueue()
        for connection in self._connections:
            self._free.put(connection)

    def send(self, request: Request, authorization: str | None) -> Reply:
        """Sends a request once and returns the reply, whatever its status.

        Raises `CallFailed` if no connection becomes free in time, or if no reply comes.
        """
        try:
            connection = self._free.get(timeout=self._timeout)
        except queue.Empty:
            cause = (
                f"Timed out after {self._timeout:g} s waiting for {self.name}: "
                f"all {len(self._connections)} connections are busy (max_concurrent)"
            )
            raise CallFailed(Unavailable(cause, reached=False)) from None
        try:
            if time.monotonic() - connection.used_at > _MAX_IDLE_SECONDS:
                connection.disconnect()
            if connection.client is None or connection.client.configuration.host != base_url(self.url):
                connection.disconnect()
                connection.client = self._new_client()
            return self._timed_exchange(connection.client, request, authorization)
        except (exceptions.HTTPError, OSError) as error:
            connection.disconnect()
            phrase, reached = _describe(error, self._timeout)
            raise CallFailed(Unavailable(f"{self.name} {phrase}", reached)) from None
        finally:
            connection.used_at = time.monotonic()
            self._free.put(connection)

    def close(self) -> None:
        for connection in self._connections:
            connection.disconnect()

    def _timed_exchange(self, client: "ApiClient", request: Request, authorization: str | None) -> Reply:
        """Makes the call, and reports its duration and why it failed to the `timing` callback."""
        began = time.monotonic()
        cause: str | None = f"{self.name} could not be called"
        try:
            reply = self._exchange(client, request, authorization)
            # Other error statuses, such as 404 and 409, are answers that dagcue expects.
            failed = reply.status in (401, 403, 429) or reply.status >= 500
            cause = f"{self.name} answered HTTP {reply.status}" if failed else None
            return reply
        except (exceptions.HTTPError, OSError) as error:
            phrase, _ = _describe(error, self._timeout)
            cause = f"{self.name} {phrase}"
            raise
        finally:
            if self._timing:
                self._timing(self._settings.name, time.monotonic() - began, cause)

    def _exchange(self, client: "ApiClient", request: Request, authorization: str | None) -> Reply:
        from airflow_client.client.exceptions import ApiException

        headers = {"Accept": "application/json", "User-Agent": f"dagcue/{__version__}"}
        if authorization:
            headers["Authorization"] = authorization
        if request.cookie:
            headers["Cookie"] = request.cookie
        if request.form:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        if request.body is not None:
            headers["Content-Type"] = "application/json"
        url = client.configuration.host + request.path
        if request.query:
            url += "?" + urlencode(request.query, doseq=True)
        try:
            response = client.call_api(
                request.method, url, headers, request.body, request.form, self._timeout
            )
        except ApiException as wrapped:
            # The client wraps TLS errors, and no others.
            raise wrapped.__context__ or exceptions.SSLError() from None
        return Reply(response.status, response.headers, _parse(response.response.data))

    def _new_client(self) -> "ApiClient":
        # This import takes two seconds, which commands that never call Airflow should not pay.
        from airflow_client.client import ApiClient, Configuration

        url, ca_file = base_url(self.url), self._settings.ca_file
        if not url.startswith(("http://", "https://")):
            raise exceptions.LocationValueError
        configuration = Configuration(
            host=url,
            ssl_ca_cert=str(ca_file) if ca_file else None,
            # This also turns off redirects, which could repeat a POST or send the token elsewhere.
            retries=False,
            connection_pool_maxsize=1,
            # With None, the client reads HTTPS_PROXY and similar variables from the environment.
            proxy="" if urlsplit(url).hostname in _LOOPBACK else None,
        )
        return ApiClient(configuration)


def _parse(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def _describe(error: BaseException, timeout: float) -> tuple[str, bool]:
    """Returns a phrase for a network error, and whether the request may have reached Airflow.

    The error's own text is not used, because it can include the URL.
    """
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
    return "closed the connection before its answer was complete", True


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

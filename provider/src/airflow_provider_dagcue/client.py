"""Calls dagcue's REST API. It does not import Airflow."""

from __future__ import annotations

import json
import re
import ssl
from datetime import date
from decimal import Decimal
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import requests
import tenacity

REQUEST_SECONDS = 30
_LONGEST_RETRY_AFTER = 300
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_BACKOFF = tenacity.wait_exponential(max=30)


class DagcueError(Exception):
    """The request or the connection is wrong, and waiting will not mend it.

    It is not an AirflowException, so that `soft_fail` does not turn a wrong token into a skipped task.
    """

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class DagcueUnavailable(Exception):
    """dagcue is down or busy. The same request may work later."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def base_url(host: str | None, port: int | None = None, schema: str | None = None) -> str:
    """Returns dagcue's address from the fields of an Airflow connection.

    `schema` may name the protocol, as on an HTTP connection. Otherwise it is the path of a connection's URI.
    """
    host, schema = (host or "").strip(), (schema or "").strip("/ ")
    protocol, prefix = (schema.lower(), "") if schema.lower() in ("http", "https") else ("", schema)
    # The message does not repeat the host, which may hold a password.
    malformed = DagcueError("The connection's host must be an address such as https://dagcue.example.com.")
    try:
        parts = urlsplit(host if "://" in host else f"//{host}")
        netloc = f"{parts.netloc}:{port}" if parts.port is None and port else parts.netloc
    except ValueError:
        raise malformed from None
    protocol = parts.scheme or protocol or ("http" if parts.hostname in _LOOPBACK else "https")
    if not parts.hostname or protocol not in ("http", "https") or re.search(r"[@?#\s]", host):
        raise malformed
    return f"{protocol}://{netloc}{parts.path.rstrip('/')}/{prefix}".rstrip("/")


class Client:
    """Calls one dagcue with one token, which no message of its errors contains."""

    def __init__(self, url: str, token: str | None, ca_file: str | None = None) -> None:
        self.url, self._token, self._ca_file = url, (token or "").strip(), ca_file
        if not re.fullmatch(r"[ -~]+", self._token):
            raise DagcueError("The connection's password must be a dagcue token, and nothing else.")

    def call(self, method: str, path: str, body: Any = None, timeout: float = REQUEST_SECONDS) -> Any:
        """Makes one request, and returns the JSON of its reply. Raises DagcueError or DagcueUnavailable."""
        try:
            reply = requests.request(
                method,
                self.url + path,
                data=None if body is None else to_json(body),
                headers={"Content-Type": "application/json"},
                # A plain header would be replaced by an entry of ~/.netrc.
                auth=self._sign,
                timeout=timeout,
                verify=self._ca_file or True,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            raise self._connection_error(error) from None
        return self._read(reply)

    def post_with_retries(self, path: str, body: Any, seconds: float, timeout: float) -> Any:
        """Posts a request that is safe to repeat, and retries for `seconds` while dagcue is unavailable."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(DagcueUnavailable),
            wait=_pause,
            stop=tenacity.stop_before_delay(seconds),
            reraise=True,
        )
        return retrying(self.call, "POST", path, body, timeout)

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _connection_error(self, error: BaseException) -> Exception:
        # Only the first cause reads the same each time. The errors around it name objects by their address.
        while cause := error.__cause__ or error.__context__:
            error = cause
        message = self._redact(f"Cannot reach dagcue at {self.url}: {error}")
        dropped = (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError, ssl.SSLWantReadError)
        if isinstance(error, ssl.SSLError) and not isinstance(error, dropped):
            return DagcueError(f"{message}. Check the connection's protocol, and its ca_file.")
        return DagcueUnavailable(message)

    def _read(self, reply: requests.Response) -> Any:
        status = reply.status_code
        if status == HTTPStatus.NO_CONTENT:
            return None
        document = _json_object(reply)
        if status == HTTPStatus.OK and document:
            return document
        detail = self._redact(str(document.get("detail", "")))
        message = f"{self.url} answered {status}."
        if status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
            after = reply.headers.get("Retry-After", "")
            seconds = min(int(after), _LONGEST_RETRY_AFTER) if after.isdecimal() else 0
            raise DagcueUnavailable(f"{message} {detail}".strip(), seconds)
        advice = "The reply is not dagcue's. Give the connection dagcue's final address."
        raise DagcueError(f"{message} {detail or advice}", status)

    def _redact(self, text: str) -> str:
        return text.replace(self._token, "***")


def _json_object(reply: requests.Response) -> dict[str, Any]:
    """Returns the reply's body, or an empty dict if that is not a JSON object."""
    try:
        document = reply.json()
    except ValueError:
        return {}
    return document if isinstance(document, dict) else {}


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return max(_BACKOFF(state), error.retry_after if isinstance(error, DagcueUnavailable) else 0)


def as_text(value: Any) -> str:
    """Returns a value as dagcue reads it. A DAG that renders native objects gives dates and numbers."""
    return value.isoformat() if isinstance(value, date) else str(value)


def to_json(value: Any) -> str:
    return json.dumps(value, default=_plain)


def _plain(value: Any) -> Any:
    """Converts what a database hook or a template commonly returns, and JSON lacks."""
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    if isinstance(value, date):
        return as_text(value)
    raise DagcueError(f"A {type(value).__name__} cannot be sent as JSON. Convert it to text or a number.")

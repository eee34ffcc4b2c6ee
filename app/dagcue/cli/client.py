"""Calls a running dagcue. The standard library alone, because it is the quickest to import."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from dagcue.cli.exit_codes import Exit, Failure

DEFAULT_URL = "http://127.0.0.1:8750"
# The API's own limits, which are not imported because that would import Flask.
MAX_BODY_BYTES = 1024 * 1024
MAX_PAGE = 1000
READ_ONLY = ("version", "paused", "summary", "next_tick_at", "warnings")

Document = dict[str, Any]

_TIMEOUT_SECONDS = 120
# While waiting, an outage this long is sat out: a restart of dagcue loses nothing.
_OUTAGE_SECONDS = 60
_SLOWEST_POLL_SECONDS = 2
_EXITS = {401: Exit.DENIED, 403: Exit.DENIED, 404: Exit.NOT_FOUND, 429: Exit.UNREACHABLE}
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Refused(Failure):
    """dagcue's own problem document."""

    def __init__(self, status: int, problem: Document) -> None:
        self.errors: Mapping[str, list[str]] = problem.get("errors") or {}
        lines = [f"{field}: {message}" for field, messages in self.errors.items() for message in messages]
        code = Exit.UNREACHABLE if status >= 500 else _EXITS.get(status, Exit.REFUSED)
        if len(lines) > 1:
            super().__init__(code, "This was refused, and nothing changed.", *lines)
        else:
            super().__init__(code, problem["detail"], *["Check DAGCUE_TOKEN."] * (status == 401))


def route(*segments: object) -> str:
    return "/v1/" + "/".join(quote(str(each), safe="", errors="replace") for each in segments)


def encoded(body: Any) -> bytes:
    return json.dumps(body, separators=(",", ":"), ensure_ascii=False).encode(errors="backslashreplace")


def as_written(rule: Document) -> Document:
    """A rule that the API gave, without what the API added."""
    return {field: value for field, value in rule.items() if field not in READ_ONLY}


class Client:
    def __init__(self) -> None:
        self.url = _address(os.environ.get("DAGCUE_URL", "").strip() or DEFAULT_URL)
        self._token = os.environ.get("DAGCUE_TOKEN", "").strip()
        if not self._token:
            raise Failure(
                Exit.DENIED,
                "DAGCUE_TOKEN is not set. The first `dagcue serve` shows an admin token, and an admin "
                "can make others with `dagcue token create`.",
            )
        if not re.fullmatch(r"[ -~]+", self._token):
            raise Failure(Exit.DENIED, "DAGCUE_TOKEN holds a character that no token has. Copy it again.")

    def get(self, path: str, **query: object) -> Any:
        given = {name: value for name, value in query.items() if value is not None}
        return self.send("GET", f"{path}?{urlencode(given, errors='replace')}" if given else path)[1]

    def post(self, path: str, body: Any = None) -> Any:
        return self.send("POST", path, body)[1]

    def items(self, path: str, most: int | None = None, **query: object) -> list[Document]:
        """Of as many pages as it takes."""
        found: list[Document] = []
        cursor = None
        while True:
            limit = MAX_PAGE if most is None else min(MAX_PAGE, most - len(found))
            page = self.get(path, limit=limit, cursor=cursor, **query)
            found += page["items"]
            if (cursor := page["next"]) is None or len(found) == most:
                return found

    def watch(self, look: Callable[[], Document], timeout: timedelta | None) -> Iterator[Document]:
        """What `look` gives, again and again. It ends only at the time-out."""
        began = answered = time.monotonic()
        pause = 0.1
        while timeout is None or time.monotonic() - began < timeout.total_seconds():
            time.sleep(pause)
            pause = min(pause * 1.5, _SLOWEST_POLL_SECONDS)
            try:
                seen = look()
            except Failure as failure:
                if failure.exit_code != Exit.UNREACHABLE or time.monotonic() - answered > _OUTAGE_SECONDS:
                    raise
            else:
                answered = time.monotonic()
                yield seen

    def send(self, method: str, path: str, body: Any = None) -> tuple[int, Any]:
        data = None if body is None else encoded(body)
        # The server would close the connection on so much, which looks like an outage.
        if data and len(data) > MAX_BODY_BYTES:
            raise Failure(Exit.REFUSED, f"A request may be {MAX_BODY_BYTES // 2**20} MiB at most.")
        status, kind, raw = self._exchange(method, path, data)
        if status == 204:
            return status, None
        reply = _parsed(raw)
        if status < 300 and reply is not None:
            return status, reply
        if kind == "application/problem+json" and reply and "detail" in reply:
            raise Refused(status, reply)
        what = (
            "a redirect, which the token does not follow" if 300 <= status < 400 else "no reply of dagcue's"
        )
        raise Failure(Exit.UNREACHABLE, f"{self.url} gave {what} (HTTP {status}). Check DAGCUE_URL.")

    def _exchange(self, method: str, path: str, data: bytes | None) -> tuple[int, str, bytes]:
        from http.client import HTTPException
        from urllib import request as web

        # With these handlers alone, no redirect is followed and every status is an answer.
        opener = web.OpenerDirector()
        opener.add_handler(web.HTTPHandler())
        opener.add_handler(web.HTTPSHandler())
        if urlsplit(self.url).hostname not in _LOOPBACK:
            opener.add_handler(web.ProxyHandler())
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Accept": "application/json",
            "Content-Type": "application/json",
        }
        try:
            call = web.Request(self.url + path, data, headers, method=method)
            with opener.open(call, timeout=_TIMEOUT_SECONDS) as reply:
                return reply.status, reply.headers.get_content_type(), reply.read()
        except (OSError, HTTPException, UnicodeError) as error:
            raise self._unreachable(getattr(error, "reason", error), changes=method != "GET") from None

    def _unreachable(self, error: object, *, changes: bool) -> Failure:
        cause = getattr(error, "strerror", None) or str(error)
        if changes and isinstance(error, TimeoutError | ConnectionResetError):
            advice = "The request may have been carried out all the same."
        else:
            advice = "Is `dagcue serve` running there? Set DAGCUE_URL if it is elsewhere."
        return Failure(Exit.UNREACHABLE, f"No answer from {self.url}: {cause[:200]}. {advice}")


def _address(url: str) -> str:
    """The message does not repeat it, as it may hold a password."""
    try:
        parts = urlsplit(url)
        fit = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        fit = False
    if not fit or re.search(r"[@?#\s]", url):
        raise Failure(Exit.USAGE, f"DAGCUE_URL must look like {DEFAULT_URL}, with a path prefix at most.")
    return url.rstrip("/")


def _parsed(raw: bytes) -> Document | None:
    try:
        value = json.loads(raw)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None

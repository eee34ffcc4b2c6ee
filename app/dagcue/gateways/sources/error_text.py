"""Turns the errors of drivers and libraries into text that is safe to store and show."""

import http.client
import re
import socket
import ssl
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote, unquote_plus

from dagcue.config.settings import SourceSettings
from dagcue.core.text import truncate

MAX_CAUSE = 300

_NETWORK_ERRORS: tuple[tuple[type[BaseException], str], ...] = (
    (ConnectionRefusedError, "refused the connection"),
    (socket.gaierror, "has a host name that could not be resolved"),
    (
        ssl.SSLCertVerificationError,
        "has a TLS certificate that is not trusted, has expired or is for another host",
    ),
    (ssl.SSLError, "could not establish or keep a TLS connection"),
    (ConnectionError, "dropped the connection"),
    (http.client.IncompleteRead, "dropped the connection"),
)


def one_line(text: str) -> str:
    """Returns the text as one printable line of at most `MAX_CAUSE` characters."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: 2 * MAX_CAUSE]).split())
    return truncate(line, MAX_CAUSE)


def describe_network_error(error: BaseException) -> str | None:
    """Describes the network error in the exception's chain of causes, or returns None if there is none."""
    cause: BaseException | None = error
    for _ in range(10):
        if cause is None:
            break
        for kind, message in _NETWORK_ERRORS:
            if isinstance(cause, kind):
                return message
        cause = cause.__cause__ or cause.__context__
    return None


class Redactor:
    """Reduces an error to its first line, and hides URLs and the source's possibly secret settings."""

    def __init__(self, settings: SourceSettings) -> None:
        found = {
            *_sensitive_url_parts(settings.url),
            *_strings_in(settings.options),
            *_strings_in(settings.extra),
        }
        found |= {part for value in settings.headers.values() for part in (value, *value.split()[1:])}
        spellings = {s for text in found for s in (text, unquote(text), unquote_plus(text), repr(text)[1:-1])}
        # A short value, such as the 1 of `?v=1`, is hidden only where it stands alone.
        patterns = [
            re.escape(text) if len(text) > 5 else rf"(?<!\w){re.escape(text)}(?!\w)"
            for text in sorted(spellings, key=len, reverse=True)
            if text.strip()
        ]
        self._pattern = re.compile("|".join([r"\b\w{1,20}://\S+", *patterns]))

    def __call__(self, error: BaseException | str) -> str:
        text = self._pattern.sub("***", str(error)[:20_000]).strip()
        return text.partition("\n")[0] or type(error).__name__


def _sensitive_url_parts(url: str) -> Iterator[str]:
    """Yields the URL's password (or its user, if it has none), its host and its query values."""
    # This uses regular expressions, because the URL may be one that no parser accepts.
    if login := re.search(r"://([^/:@]*)(?::(.*))?@", url):
        yield login[2] or login[1]
    if host := re.search(r"://(?:.*@)?([^/:?]+)", url):
        yield host[1]
    for value in re.findall(r"[?&][^=&]*=([^&]*)", url):
        yield value
        # An ODBC connection string holds its own password.
        yield from re.findall(r"(?i)(?:pwd|password)=\{?([^;}]+)", unquote_plus(value))


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings_in(item)

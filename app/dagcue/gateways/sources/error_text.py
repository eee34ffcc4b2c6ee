"""Turns a library's errors into words that may be stored and shown."""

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

_FAULTS: tuple[tuple[type[BaseException], str], ...] = (
    (ConnectionRefusedError, "refused the connection"),
    (socket.gaierror, "has a host name that could not be resolved"),
    (ssl.SSLCertVerificationError, "has a TLS certificate that is not trusted, has expired or is another's"),
    (ssl.SSLError, "could not keep up a TLS connection"),
    (ConnectionError, "dropped the connection"),
    (http.client.IncompleteRead, "dropped the connection"),
)


def fit(text: str) -> str:
    """One line of printable text, of a length that suits a reason."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: 2 * MAX_CAUSE]).split())
    return truncate(line, MAX_CAUSE)


def network_fault(error: BaseException) -> str | None:
    """The socket's failure, however many libraries have wrapped it."""
    link: BaseException | None = error
    for _ in range(10):
        if link is None:
            break
        for kind, words in _FAULTS:
            if isinstance(link, kind):
                return words
        link = link.__cause__ or link.__context__
    return None


class Redactor:
    """Gives the first line of an error, without any address, or anything that may be a secret."""

    def __init__(self, settings: SourceSettings) -> None:
        found = {*_url_parts(settings.url), *_texts(settings.options), *_texts(settings.extra)}
        found |= {part for value in settings.headers.values() for part in (value, *value.split()[1:])}
        spellings = {s for text in found for s in (text, unquote(text), unquote_plus(text), repr(text)[1:-1])}
        # A short value, such as the 1 of `?v=1`, is hidden only where it stands alone.
        patterns = [
            re.escape(text) if len(text) > 5 else rf"(?<!\w){re.escape(text)}(?!\w)"
            for text in sorted(spellings, key=len, reverse=True)
            if text.strip()
        ]
        self._hidden = re.compile("|".join([r"\b\w{1,20}://\S+", *patterns]))

    def __call__(self, error: BaseException | str) -> str:
        text = self._hidden.sub("***", str(error)[:20_000]).strip()
        return text.partition("\n")[0] or type(error).__name__


def _url_parts(url: str) -> Iterator[str]:
    # By hand, because the URL may be one that no parser accepts.
    if login := re.search(r"://([^/:@]*)(?::(.*))?@", url):
        yield login[2] or login[1]
    if host := re.search(r"://(?:.*@)?([^/:?]+)", url):
        yield host[1]
    for value in re.findall(r"[?&][^=&]*=([^&]*)", url):
        yield value
        # An ODBC connection string holds its own password.
        yield from re.findall(r"(?i)(?:pwd|password)=\{?([^;}]+)", unquote_plus(value))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(item)

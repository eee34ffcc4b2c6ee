"""Interprets error replies, and tells Airflow's own from those of a proxy in front of it."""

import math
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from dagcue.core.airflow import Unavailable
from dagcue.gateways.airflow.transport import Reply

_LONGEST_DETAIL = 500
_LONGEST_RETRY_AFTER = 3600.0
# How the web frameworks of Airflow 3 and Airflow 2 begin their message for an unknown path.
_UNKNOWN_PATH = ("Not Found", "The requested URL was not found")


def detail(reply: Reply) -> str | None:
    """Returns Airflow's explanation of an error, or None if the body is not shaped like an Airflow error."""
    body = reply.json
    if not isinstance(body, dict) or "detail" not in body:
        return None
    if body.keys() != {"detail"} and not body.keys() >= {"status", "title", "type"}:
        return None
    return " ".join(_as_text(body["detail"] or body.get("title", "")).split())[:_LONGEST_DETAIL]


def _as_text(value: Any) -> str:
    """Flattens an error's detail to text, without the input and the SQL statement that Airflow 3 echoes."""
    if isinstance(value, list):
        return "; ".join(map(_as_text, value))
    if isinstance(value, dict) and "msg" in value:
        return ".".join(str(part) for part in value.get("loc", ()) if part != "body") + f": {value['msg']}"
    if isinstance(value, dict):
        return str(value.get("reason") or value.get("message") or "no reason given")
    return str(value)


def absence(reply: Reply, dag: str = "") -> str | None:
    """Returns the detail of a 404 if it proves that something does not exist, and otherwise None.

    The 404 must be Airflow's own, must name `dag`, and must not be about an unknown path. A false absence
    would let a run be posted twice, so any doubt gives None.
    """
    message = detail(reply) if reply.status == 404 else None
    if not message:
        return None
    about_the_path = message.startswith(_UNKNOWN_PATH) or "/api/v" in message
    return message if dag in message and not about_the_path else None


def credentials_refused(reply: Reply) -> bool:
    """Tells whether the credentials themselves were refused, as opposed to lacking a permission.

    Airflow 3 answers 403, not 401, to a token that was signed with another key.
    """
    return reply.status == 401 or (reply.status == 403 and "JWT" in (detail(reply) or ""))


def server_time(reply: Reply) -> datetime:
    """Returns the time in the reply's Date header, or else this machine's, in whole seconds."""
    return _http_date(reply.headers.get("Date", "")) or datetime.now(UTC).replace(microsecond=0)


def unavailable(name: str, reply: Reply) -> Unavailable:
    """Describes a reply that the caller cannot use.

    It never quotes a raw body, because a proxy's error page may echo the request's headers.
    """
    status = reply.status
    denied = status == 403 and not credentials_refused(reply)
    return Unavailable(
        f"{name} {_describe(reply)}",
        reached=status not in (401, 403, 429) or reply.json is None,
        retry_after=_retry_after(reply),
        throttled=status == 429,
        denied=denied,
    )


def _describe(reply: Reply) -> str:
    """Says what is wrong with a reply, as a phrase that follows the Airflow's name."""
    status = reply.status
    if credentials_refused(reply):
        return f"did not accept dagcue's credentials (HTTP {status})"
    if status == 403:
        return "denied the call (HTTP 403); check the credentials and the permissions of dagcue's account"
    if status == 429:
        return "asked for fewer calls (HTTP 429)"
    if status >= 500:
        return f"answered with a server error (HTTP {status})"
    if 300 <= status < 400:
        return f"answered with a redirect (HTTP {status}); set its url to the API's final address"
    if status >= 400 and detail(reply) and status not in (404, 405):
        return f"refused the call (HTTP {status}): {detail(reply)}"
    return f"gave an answer that is not from Airflow's API (HTTP {status}); check its url and any proxy"


def _retry_after(reply: Reply) -> float | None:
    """Reads the Retry-After header, which is a number or a date, as a bounded number of seconds."""
    text = reply.headers.get("Retry-After", "")
    try:
        seconds = float(text)
    except ValueError:
        until = _http_date(text)
        seconds = (until - server_time(reply)).total_seconds() if until else math.nan
    return None if math.isnan(seconds) else min(max(seconds, 0.0), _LONGEST_RETRY_AFTER)


def _http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)

"""Gets the Authorization header for an Airflow from a token, a token file, a command or a password."""

import base64
import re
import subprocess
from pathlib import Path

from dagcue.config.settings import AirflowSettings
from dagcue.core.airflow import Unavailable
from dagcue.gateways.airflow import replies
from dagcue.gateways.airflow.transport import CallFailed, Request, Transport


def uses_password(settings: AirflowSettings) -> bool:
    """Tells whether the settings sign in with a password. Any kind of token takes precedence."""
    has_token = settings.token or settings.token_file or settings.token_command
    return not has_token and settings.username is not None


def obtain(settings: AirflowSettings, transport: Transport, major: int) -> str | None:
    """Returns the Authorization header for that major version, or None if no credentials are configured.

    Raises `CallFailed` if the header cannot be obtained.
    """
    name = transport.name
    if settings.token:
        return _bearer(settings.token, f"The token of {name}")
    if settings.token_file:
        return _from_file(settings.token_file, f"The token_file of {name}")
    if settings.token_command:
        timeout = settings.timeout.total_seconds()
        return _from_command(settings.token_command, timeout, f"The token_command of {name}")
    if settings.username is None:
        return None
    if major == 2:
        pair = f"{settings.username}:{settings.password or ''}"
        return "Basic " + base64.b64encode(pair.encode()).decode()
    return _log_in(settings, transport)


def _log_in(settings: AirflowSettings, transport: Transport) -> str:
    """Exchanges the username and password for a bearer token, as Airflow 3 requires."""
    body = {"username": settings.username, "password": settings.password or ""}
    reply = transport.send(Request("POST", "/auth/token", body=body), None)
    if reply.status in (400, 401, 403, 422):
        raise _failure(f"{transport.name} did not accept the username and password")
    if reply.status not in (200, 201) or not isinstance(reply.json, dict):
        raise CallFailed(replies.unavailable(transport.name, reply))
    return _bearer(str(reply.json.get("access_token") or ""), f"The login reply of {transport.name}")


def _from_file(file: Path, origin: str) -> str:
    try:
        return _bearer(file.read_text("utf-8-sig", errors="replace"), origin)
    except OSError as error:
        raise _failure(f"{origin} cannot be read: {error.strerror}") from None


def _from_command(argv: tuple[str, ...], timeout: float, origin: str) -> str:
    # Errors quote neither the command's arguments nor its output, because either can hold a secret.
    try:
        process = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout, check=False
        )
    except subprocess.TimeoutExpired:
        raise _failure(f"{origin} did not finish within {timeout:g} s") from None
    except OSError as error:
        raise _failure(f"{origin} cannot be run: {error.strerror}") from None
    if process.returncode != 0:
        raise _failure(f"{origin} ended with status {process.returncode}; run it by hand to see why")
    return _bearer(process.stdout.decode("utf-8-sig", errors="replace"), origin)


def _bearer(text: str, origin: str) -> str:
    """Validates a token and returns its header. `origin` says where it came from, for error messages."""
    token = text.strip().removeprefix("Bearer ")
    if not token:
        raise _failure(f"{origin} gives no token")
    if not re.fullmatch(r"[!-~]+", token):
        raise _failure(f"{origin} must give the token alone, on one line, in UTF-8")
    return f"Bearer {token}"


def _failure(cause: str) -> CallFailed:
    """Builds the error for bad credentials, which an immediate retry would not cure."""
    return CallFailed(Unavailable(cause, reached=False), persistent=True)

"""Signs in to an MWAA environment's web server, as AWS's guide to its REST API describes."""

import re
from dataclasses import dataclass, field, replace

from dagcue.config.settings import AirflowSettings
from dagcue.core.airflow import Unavailable
from dagcue.gateways.airflow import replies
from dagcue.gateways.airflow.mwaa_token import create_web_token
from dagcue.gateways.airflow.session import ROOTS
from dagcue.gateways.airflow.transport import CallFailed, Reply, Request, Transport

# For each major version, where to post the web token, and the cookie that comes back.
_LOGINS = {3: ("/pluginsv2/aws_mwaa/login", "_token"), 2: ("/aws_mwaa/login", "session")}


@dataclass(frozen=True)
class Login:
    """A session with a web server."""

    major: int
    secret: str = field(repr=False)

    def send(self, transport: Transport, request: Request) -> Reply:
        """Sends a request under the API's root. Airflow 2 takes the secret as a cookie, and 3 as a token."""
        request = replace(request, path=ROOTS[self.major] + request.path)
        if self.major == 2:
            return transport.send(replace(request, cookie=f"session={self.secret}"), None)
        return transport.send(request, f"Bearer {self.secret}")


def log_in(settings: AirflowSettings, transport: Transport, likely_major: int) -> Login:
    """Points the transport at the environment's web server, and signs in. Raises `CallFailed` on failure.

    It tries each version's way in turn, because asking AWS for the version would need another permission.
    """
    failures = []
    for major in sorted(_LOGINS, key=lambda each: each != likely_major):
        path, cookie = _LOGINS[major]
        # AWS does not say that a token may be used twice.
        web_token = create_web_token(settings)
        transport.url = web_token.url
        reply = transport.send(Request("POST", path, form={"token": web_token.token}), None)
        if reply.status < 400 and (secret := _cookie(reply, cookie)):
            return Login(major, secret)
        if reply.status == 429 or reply.status >= 500:
            raise CallFailed(replies.unavailable(transport.name, reply))
        failures.append(reply.status)
    status = next((each for each in failures if each not in (404, 405)), failures[0])
    cause = f"{transport.name} gave no session for AWS's web login token (HTTP {status})"
    raise CallFailed(Unavailable(cause, reached=False))


def _cookie(reply: Reply, name: str) -> str | None:
    """Returns the value that a reply gives a cookie. Its Set-Cookie headers come joined by commas."""
    values = re.findall(rf"(?:^|, ){name}=([^\s;,]*)", reply.headers.get("Set-Cookie", ""))
    return values[-1].strip('"') if values else None

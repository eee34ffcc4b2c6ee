"""A stand-in for Amazon MWAA on loopback: AWS's CreateWebLoginToken, and a web server in front of an Airflow.

It follows AWS's API reference and its guide "Using the Apache Airflow REST API". A test chooses how an
ended session is refused. The web server's name has a port, which a real one's has not.
"""

import secrets
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import trustme
import urllib3
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.wrappers import Request, Response

from dagcue.config.settings import AirflowSettings
from dagcue.core.documents.read import to_json

ENVIRONMENT, REGION = "my-environment", "eu-west-1"
ACCESS_KEY, SECRET_KEY = "dummy-access-key", "dummy-secret-key"
TOKEN_SECONDS, SESSION_SECONDS = 60, 12 * 3600
_LOGINS = {2: ("/aws_mwaa/login", "session"), 3: ("/pluginsv2/aws_mwaa/login", "_token")}


class _Quiet(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        pass


class FakeMwaa:
    """Serves while it is open as a context manager. It passes API calls to `url`, with `authorization`."""

    def __init__(self, folder: Path, url: str, major: int, authorization: str) -> None:
        self.url, self.major, self.authorization = url, major, authorization
        self.clock: Callable[[], float] = time.monotonic
        # The status and the code with which AWS refuses every call, if it does.
        self.aws_error: tuple[int, str] | None = None
        self.ended_status = 401
        self.aws_calls, self.logins = 0, 0
        # When each was issued.
        self.tokens: dict[str, float] = {}
        self.sessions: dict[str, float] = {}
        # Every token and session that was ever issued.
        self.secrets = [SECRET_KEY]
        self._folder, self._ca = folder, trustme.CA()
        self.ca_file = folder / "mwaa-ca.pem"
        self._ca.cert_pem.write_to_path(self.ca_file)
        self._http = urllib3.PoolManager(retries=False, timeout=60)
        self._aws, self._web = ExitStack(), ExitStack()

    def __enter__(self) -> Self:
        self._endpoint = f"http://{_serve(self._aws, self._answer_aws, None)}"
        self.move()
        return self

    def __exit__(self, *_: object) -> None:
        self._web.close()
        self._aws.close()

    def move(self) -> None:
        """Gives the web server a new address and no sessions, as when an environment is made again."""
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._ca.issue_cert("127.0.0.1").configure_cert(tls)
        old, self._web = self._web, ExitStack()
        self.hostname = _serve(self._web, self._answer_web, tls)
        self.sessions.clear()
        old.close()

    def environ(self) -> dict[str, str]:
        """Returns the variables that give AWS's SDK dummy credentials, and keep it on loopback."""
        return {
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_ENDPOINT_URL": self._endpoint,
            "AWS_DISABLE_HOST_PREFIX_INJECTION": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(self._folder / "no-aws-config"),
            "AWS_SHARED_CREDENTIALS_FILE": str(self._folder / "no-aws-credentials"),
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def settings(self, **changes: Any) -> AirflowSettings:
        fields: dict[str, Any] = {"mwaa": ENVIRONMENT, "region": REGION, "ca_file": self.ca_file}
        return AirflowSettings("default", **fields | changes)

    def _answer_aws(self, request: Request) -> Response:
        self.aws_calls += 1
        signature = request.headers.get("Authorization", "")
        if self.aws_error:
            return _aws_error(*self.aws_error)
        if f"Credential={ACCESS_KEY}/" not in signature:
            return _aws_error(403, "UnrecognizedClientException")
        is_here = f"/{REGION}/airflow/aws4_request" in signature
        if not is_here or (request.method, request.path) != ("POST", f"/webtoken/{ENVIRONMENT}"):
            return _aws_error(404, "ResourceNotFoundException")
        return _json(200, {"WebServerHostname": self.hostname, "WebToken": self._issue(self.tokens)})

    def _answer_web(self, request: Request) -> Response:
        path, cookie = _LOGINS[self.major]
        if (request.method, request.path) == ("POST", path):
            return self._log_in(request.form.get("token", ""), cookie)
        if not request.path.startswith(f"/api/v{self.major - 1}/"):
            missing = Response("Not found", 404)
            # Airflow 2 gives a session to a visitor who has not signed in, too.
            missing.set_cookie("session", "anonymous")
            return missing
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        issued_at = self.sessions.get(request.cookies.get(cookie, "") if self.major == 2 else bearer)
        if issued_at is None or self.clock() - issued_at >= SESSION_SECONDS:
            return _json(self.ended_status, {"detail": "Not authenticated"})
        return self._pass_on(request)

    def _log_in(self, token: str, cookie: str) -> Response:
        issued_at = self.tokens.pop(token, None)
        if issued_at is None or self.clock() - issued_at >= TOKEN_SECONDS:
            return Response("Forbidden", 403)
        self.logins += 1
        reply = Response("Signed in")
        reply.set_cookie(f"other{cookie}", "1", max_age=60)
        reply.set_cookie(cookie, self._issue(self.sessions), max_age=SESSION_SECONDS, secure=True)
        return reply

    def _pass_on(self, request: Request) -> Response:
        headers = {"Authorization": self.authorization, "Connection": "close"}
        if request.content_type:
            headers["Content-Type"] = request.content_type
        try:
            reply = self._http.request(
                request.method, self.url + request.environ["RAW_URI"], request.data or None, headers=headers
            )
        except urllib3.exceptions.HTTPError:
            return Response("Bad gateway", 502)
        return Response(reply.data, reply.status, content_type=reply.headers.get("Content-Type"))

    def _issue(self, issued: dict[str, float]) -> str:
        secret = secrets.token_urlsafe(24)
        issued[secret] = self.clock()
        self.secrets.append(secret)
        return secret


def _json(status: int, body: Any, **headers: str) -> Response:
    return Response(to_json(body), status, headers, "application/json")


def _aws_error(status: int, code: str) -> Response:
    message = "User arn:aws:sts::111122223333:assumed-role/dagcue is refused"
    return _json(status, {"message": message}, **{"x-amzn-ErrorType": code})


def _serve(stack: ExitStack, answer: Callable[[Request], Response], tls: ssl.SSLContext | None) -> str:
    """Serves until the stack is closed, and returns the host and port."""
    app = Request.application(answer)
    server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=_Quiet, ssl_context=tls)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    stack.callback(server.server_close)
    stack.callback(server.shutdown)
    return f"127.0.0.1:{server.port}"

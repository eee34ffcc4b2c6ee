"""Handles what comes before a route in the fake Airflow: the path prefix, the API root and signing in."""

import base64
import secrets
from collections.abc import Callable
from typing import Any

from sandbox.fake_airflow import routes, wire
from sandbox.fake_airflow.wire import Answer, ApiError, Call
from sandbox.fake_airflow.world import World


class Api:
    """Authenticates each call and passes it to its route."""

    def __init__(self, world: World, prefix: str, on_trigger: Callable[[str, dict[str, Any]], None]) -> None:
        self.world = world
        self.prefix = prefix
        # `viewer` may only read.
        self.passwords = dict.fromkeys(("admin", "user", "viewer"), "fake-airflow-password")
        # Maps each token to its account, or to None once the token has expired.
        self.tokens: dict[str, str | None] = {}
        self.denied_dags: set[str] = set()
        self._on_trigger = on_trigger
        # Whether every path requires credentials, as it does behind the gateway of a managed Airflow.
        self.guard_everything = False

    def issue_token(self, account: str) -> str:
        token = secrets.token_hex(16)
        self.tokens[token] = account
        return token

    def answer(self, call: Call) -> Answer:
        if not call.path.startswith(self.prefix + "/"):
            return wire.page(404)
        try:
            return self._answer(call, call.path.removeprefix(self.prefix))
        except ApiError as error:
            return error.answer(self.world.major)

    def _answer(self, call: Call, path: str) -> Answer:
        world, major = self.world, self.world.major
        if self.guard_everything:
            self._account(call)
        if major > 2 and (call.method, path) == ("POST", "/auth/token"):
            return self._log_in(call.body)
        root = f"/api/v{major - 1}"
        if path == f"{root}/version":
            return Answer(200, {"version": world.version, "git_version": None})
        if path == root + ("/health" if major == 2 else "/monitor/health"):
            return Answer(200, {part: {"status": status} for part, status in world.health.items()})
        found = routes.find(call.method, path.removeprefix(root)) if path.startswith(root) else None
        if found is None:
            return self._unknown_path(call, path.startswith(root))
        route, ids = found
        writes = call.method != "GET" and not path.endswith("/list")
        if (self._account(call) == "viewer" and writes) or self.denied_dags.intersection(ids[:1]):
            raise ApiError(403, "Forbidden")
        # The hook runs outside the lock, so that it may block or use the fake's controls.
        if writes and call.method == "POST":
            self._on_trigger(ids[0], call.body)
        with world.lock:
            if world.auto_finish and not writes:
                world.schedule()
            return Answer(200, route(world, call, *ids))

    def _unknown_path(self, call: Call, under_root: bool) -> Answer:
        """Answers as this version of Airflow does for a path that it does not serve."""
        if self.world.major == 2 and under_root:
            raise ApiError(404, "The requested URL was not found on the server.")
        if self.world.major == 2:
            return wire.page(404)
        if call.method != "GET":
            raise ApiError(405, "Method Not Allowed")
        return Answer(404, {"error": "API route not found"})

    def _log_in(self, body: dict[str, str]) -> Answer:
        if not body.get("username") or not body.get("password"):
            raise ApiError(400, "Username and password must be provided")
        if self.passwords.get(body["username"]) != body["password"]:
            raise ApiError(401, "Invalid credentials")
        return Answer(201, {"access_token": self.issue_token(body["username"])})

    def _account(self, call: Call) -> str:
        """Returns the account that made a call, or raises Airflow's error for bad credentials."""
        scheme, _, secret = call.authorization.partition(" ")
        if scheme == "Bearer" and (account := self.tokens.get(secret)):
            return account
        if scheme == "Bearer" and secret in self.tokens:
            raise ApiError(401, "Token Expired")
        if self.world.major > 2 and scheme == "Bearer":
            raise ApiError(403, "Invalid JWT token")
        if self.world.major > 2:
            raise ApiError(401, "Not authenticated")
        name, _, password = base64.b64decode(secret if scheme == "Basic" else "").decode().partition(":")
        if self.passwords.get(name) != password:
            raise ApiError(403, None)
        return name

"""Calls the API as a user does, and holds every reply to the OpenAPI document."""

import json
from dataclasses import dataclass
from functools import cache

from jsonschema import Draft202012Validator
from werkzeug.exceptions import HTTPException

from dagcue.api.mount import ROUTES
from dagcue.api.openapi import openapi_document

ADMIN_TOKEN = "the-admin-token"


@dataclass
class Reply:
    status: int
    headers: object
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def errors(self):
        """The messages of a 422, joined for each field."""
        assert self.status == 422, self.text
        return {field: " ".join(messages) for field, messages in self.json["errors"].items()}

    def ok(self, *statuses):
        assert self.status in (statuses or (200, 201, 202, 204)), f"{self.status}: {self.text}"
        return self.json if self.text else None


@cache
def _document():
    return openapi_document(ROUTES)


@cache
def _validator(operation, status):
    for methods in _document()["paths"].values():
        for each in methods.values():
            if each.get("operationId") == operation:
                described = each["responses"][str(status) if status < 400 else "default"]
                [schema, *_] = [content["schema"] for content in described["content"].values()]
                return Draft202012Validator({**schema, "components": _document()["components"]})
    return None


class Api:
    def __init__(self, app, token=ADMIN_TOKEN, before=lambda: None):
        self.app, self.token, self._before = app, token, before

    def using(self, token):
        return Api(self.app, token, self._before)

    def send(self, method, path, body=None, *, data=None, headers=None, **query):
        self._before()
        headers = {**({"Authorization": f"Bearer {self.token}"} if self.token else {}), **(headers or {})}
        content = (
            {"data": data} if body is None else {"data": json.dumps(body), "mimetype": "application/json"}
        )
        sent = self.app.test_client().open(
            path, method=method, headers=headers, query_string=query or None, **content
        )
        reply = Reply(sent.status_code, sent.headers, sent.get_data(as_text=True))
        sent.close()
        assert reply.status != 500, reply.text
        if (
            sent.is_json
            and reply.text
            and (validator := _validator(self._operation(method, path), reply.status))
        ):
            validator.validate(reply.json)
        return reply

    def _operation(self, method, path):
        try:
            return self.app.url_map.bind("").match(path.partition("?")[0], method)[0]
        except HTTPException:
            return None

    def get(self, path, **query):
        return self.send("GET", path, **query).ok()

    def post(self, path, body=None):
        return self.send("POST", path, body).ok()

    def save(self, name="r", dag="etl", **fields):
        """Creates or replaces a rule. `launch` adds to `dag`."""
        rule = {**fields, "launch": {"dag": dag, **fields.get("launch", {})}}
        return self.send("PUT", f"/v1/rules/{name}", rule).ok()

    def patch(self, name="r", **fields):
        return self.send("PATCH", f"/v1/rules/{name}", fields).ok()

    def emit(self, type, partition=None, id=None, time=None, **data):
        event = {"type": type, "partition": partition, "id": id, "time": time, "data": data}
        return self.post("/v1/events", {name: value for name, value in event.items() if value is not None})[
            "items"
        ][0]

    def open(self, partition, rule="r"):
        return self.post(f"/v1/rules/{rule}/decisions", {"partition": partition})

    def act(self, decision, verb):
        return self.send("POST", f"/v1/decisions/{decision['id']}/{verb}")

    def decisions(self, rule="r", **query):
        """Lists a rule's decisions, oldest first."""
        return self.get("/v1/decisions", rule=rule, limit=1000, **query)["items"][::-1]

    def decision(self, partition=None, rule="r"):
        """Returns the newest decision, or None."""
        wanted = {"partition": partition} if partition else {}
        return next(iter(self.get("/v1/decisions", rule=rule, limit=1, **wanted)["items"]), None)

    def standing(self, partition=None, rule="r"):
        """Returns the newest decision as "state/reason", or None."""
        decision = self.decision(partition, rule)
        return decision and standing(decision)

    def message(self, partition=None, rule="r"):
        return self.decision(partition, rule)["reason"]["message"]

    def member(self, role, *teams, name=None, **fields):
        """Creates a token, and returns a client that uses it."""
        token = {"name": name or "-".join([role, *teams]), "role": role, "teams": list(teams), **fields}
        return self.using(self.post("/v1/tokens", token)["token"])


def standing(decision):
    return f"{decision['state']}/{decision['reason']['code']}"

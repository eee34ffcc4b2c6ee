"""Turns every error into an RFC 9457 problem document."""

import json
from http import HTTPStatus
from typing import Any

import structlog
from flask import Response, request
from marshmallow import Schema
from marshmallow import fields as ma
from werkzeug.exceptions import HTTPException, MethodNotAllowed, RequestEntityTooLarge

from dagcue.api import reply_fields
from dagcue.api.bodies import PRIVATE, TOO_LARGE
from dagcue.core import errors

log = structlog.get_logger()

STATUSES: dict[type[errors.RequestError], int] = {
    errors.Malformed: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.NameTaken: 409,
    errors.StaleVersion: 412,
    errors.TooLarge: 413,
    errors.Unsupported: 415,
    errors.Invalid: 422,
    errors.ServiceUnavailable: 503,
    errors.Superseded: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 415: {"Accept-Encoding": "gzip"}, 503: {"Retry-After": "5"}}
_MAX_ERRORS = 100


class ProblemSchema(Schema):
    type = reply_fields.string("Always `about:blank`: the status says what kind of problem it is.")
    title = reply_fields.string("The name of the status.")
    status = reply_fields.integer("The HTTP status.")
    detail = reply_fields.string("What was wrong, and what to do about it.")
    errors = ma.Dict(
        values=ma.List(ma.String()),
        metadata={"description": "On a 422: messages by field path, such as `conditions.1.min`."},
    )


def problem_response(status: int, detail: str, **extra: Any) -> Response:
    document = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    # `json.dumps` escapes to ASCII, which matters because a message may quote text that cannot be encoded.
    headers = PRIVATE | _HEADERS.get(status, {})
    return Response(json.dumps(document | extra) + "\n", status, headers, "application/problem+json")


def as_problem(error: Exception) -> Response:
    """Returns the response for any exception. An unexpected one is logged, and its text is not sent."""
    if isinstance(error, errors.Invalid):
        return problem_response(422, str(error), errors=dict(list(error.errors.items())[:_MAX_ERRORS]))
    if isinstance(error, errors.RateLimited):
        reply = problem_response(429, str(error))
        reply.headers["Retry-After"] = str(error.retry_after)
        return reply
    if isinstance(error, errors.RequestError):
        if isinstance(error, errors.ServiceUnavailable) and error.cause:
            log.warning("database_unavailable", cause=error.cause)
        return problem_response(STATUSES[type(error)], str(error))
    if isinstance(error, RequestEntityTooLarge):
        return problem_response(413, TOO_LARGE)
    if isinstance(error, HTTPException):
        reply = problem_response(error.code or 500, error.description or "")
        if isinstance(error, MethodNotAllowed):
            reply.allow.update(error.valid_methods or ())
        return reply
    log.error("request_failed", method=request.method, path=request.path, exc_info=error)
    return problem_response(500, "dagcue failed on this request; its log says why.")

"""Translates an `HttpSensor` into an `http` condition."""

import re
from functools import partial
from typing import Any
from urllib.parse import quote

from dagcue.advisor.importer.templates.predicates import as_expression
from dagcue.advisor.importer.templates.rewrite import as_template
from dagcue.advisor.importer.translation import (
    DagContext,
    Difference,
    Source,
    Translation,
    env_reference,
    source_name,
)
from dagcue.advisor.importer.values import Task, Untranslatable, require_known
from dagcue.advisor.importer.variables import SECRET_NAME


def translate(sensor: Task, context: DagContext) -> Translation:
    """Returns the sensor's condition, with a source that holds its headers and secret parameters."""
    if context.fixed_argument(sensor, "method", "GET").upper() not in ("GET", "HEAD"):
        raise Untranslatable("its method is not GET, and a rule only reads")
    if sensor.get("request_kwargs") is not None:
        raise Untranslatable("it has request_kwargs")
    connection = context.fixed_argument(sensor, "http_conn_id", "http_default")
    name = source_name(connection)
    path, secrets = _path(sensor, context)
    condition: dict[str, Any] = {"type": "http", "source": name, "path": path}
    if (check := sensor.get("response_check")) is not None:
        test = as_expression(check, "response_check", of_response=True)
        if test != "True":
            condition["value"] = test
            is_comparison = re.search(r" (==|!=|<=?|>=?|in|is) ", test) and " if " not in test
            if not is_comparison:
                condition["expect"] = "value"
    given = require_known(sensor.get("headers", {}), dict, "headers")
    for key, value in given.items():
        if _text_around_dates(value, sensor, context) is not None:
            raise Untranslatable(f"its header {key} changes with the date, and a source's headers are fixed")
    # Headers and secret parameters go to the source, as `${NAMES}` without their values. Many people can read
    # a rule, so it must hold no secret.
    headers = {str(key): env_reference(name, str(key)) for key in given}
    query = "&".join(f"{key}={env_reference(name, key)}" for key in secrets)
    url = env_reference(name, "url") + (f"?{query}" if query else "")
    source = Source(name, "http", url, f"The base URL that Airflow calls {connection}.", headers)
    result = Translation([condition], [source])
    if secrets:
        message = (
            f"Possible secrets were moved to the source {name}, for all its rules: {', '.join(secrets)}."
        )
        result.differences.append(Difference(False, message, "If one is not secret, move it to the path."))
    return result


def _text_around_dates(value: Any, sensor: Task, context: DagContext) -> str | None:
    """Returns the literal text around the run's dates in a value, or None if it has no such date."""
    try:
        parts = context.template(sensor, value, "value")
    except Untranslatable:
        return None
    return "".join(part for part in parts if isinstance(part, str)) if parts[1:] else None


def _is_secret(key: str, value: Any, sensor: Task, context: DagContext) -> bool:
    """Returns whether a query parameter seems to be a secret, going by its name.

    A value that is only a date, as in `date_key={{ ds }}`, is not one. Raises `Untranslatable` for a secret
    name whose value mixes a date with other text.
    """
    # Azure Functions take their key as `code`.
    if key != "code" and not SECRET_NAME.search(key):
        return False
    if text := _text_around_dates(value, sensor, context):
        raise Untranslatable(f"its parameter {key} is named like a secret, yet changes with the date")
    return text is None


def _escaped(text: str, safe: str = "") -> str:
    return quote(text, safe, errors="replace")


def _path(sensor: Task, context: DagContext) -> tuple[str, list[str]]:
    """Returns the path with its query, and the names of the parameters that were left out as secrets."""

    def rewritten(text: Any, what: str, safe: str) -> str:
        return as_template(context.template(sensor, text, what), context.layout, partial(_escaped, safe=safe))

    endpoint, _, query = require_known(sensor.get("endpoint"), str, "endpoint").partition("?")
    if "://" in endpoint:
        raise Untranslatable("its endpoint is a whole URL, and a rule holds no address")
    inline = [pair.partition("=") for pair in query.split("&") if pair]
    given = [(key, value, "%+,:") for key, _, value in inline]
    for key, value in require_known(sensor.get("request_params", {}), dict, "request_params").items():
        given.append((_escaped(str(key)), str(value) if isinstance(value, int | float) else value, ""))
    secrets = [key for key, value, _ in given if _is_secret(key, value, sensor, context)]
    pairs = [f"{key}={rewritten(value, 'query', safe)}" for key, value, safe in given if key not in secrets]
    path = "/" + rewritten(endpoint, "endpoint", "/%:@,=+").lstrip("/")
    return path + ("?" + "&".join(pairs) if pairs else ""), secrets

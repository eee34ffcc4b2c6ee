"""`HttpSensor` as an `http` condition."""

import re
from functools import partial
from typing import Any
from urllib.parse import quote

from dagcue.advisor.importer.predicates import as_expression
from dagcue.advisor.importer.templates import as_template
from dagcue.advisor.importer.translation import (
    Difference,
    Setting,
    Source,
    Translation,
    source_name,
    variable,
)
from dagcue.advisor.importer.values import Task, Untranslatable, known

_SECRET = re.compile(r"(?i)key|token|secret|passw|pwd|auth|sig|credential")


def translate(sensor: Task, setting: Setting) -> Translation:
    if setting.fixed(sensor, "method", "GET").upper() not in ("GET", "HEAD"):
        raise Untranslatable("its method is not GET, and a rule only reads")
    if sensor.get("request_kwargs") is not None:
        raise Untranslatable("it has request_kwargs")
    connection = setting.fixed(sensor, "http_conn_id", "http_default")
    name = source_name(connection)
    path, secrets = _path(sensor, setting)
    condition: dict[str, Any] = {"type": "http", "source": name, "path": path}
    if (check := sensor.get("response_check")) is not None:
        test = as_expression(check, "response_check", of_response=True)
        if test != "True":
            is_verdict = re.search(r" (==|!=|<=?|>=?|in|is) ", test) and " if " not in test
            condition |= {"value": test} | ({} if is_verdict else {"expect": "value"})
    given = known(sensor.get("headers", {}), dict, "headers")
    for key, value in given.items():
        if _around_dates(value, sensor, setting) is not None:
            raise Untranslatable(f"its header {key} changes with the date, and a source's headers are fixed")
    # Headers and keys go to the operator's file by name alone: rules are read by many, and hold no secret.
    headers = {str(key): variable(name, str(key)) for key in given}
    query = "&".join(f"{key}={variable(name, key)}" for key in secrets)
    url = variable(name, "url") + (f"?{query}" if query else "")
    source = Source(name, "http", url, f"The base URL that Airflow calls {connection}.", headers)
    result = Translation([condition], [source])
    if secrets:
        message = f"What may be a secret went to the source {name}, for all its rules: {', '.join(secrets)}."
        result.differences.append(Difference(False, message, "If one is no secret, move it to the path."))
    return result


def _around_dates(value: Any, sensor: Task, setting: Setting) -> str | None:
    """The text beside the run's dates in a value, or None where it has no such date."""
    try:
        parts = setting.template(sensor, value, "value")
    except Untranslatable:
        return None
    return "".join(part for part in parts if isinstance(part, str)) if parts[1:] else None


def _is_secret(key: str, value: Any, sensor: Task, setting: Setting) -> bool:
    """`date_key={{ ds }}` only sounds like one."""
    if not _SECRET.search(key):
        return False
    if text := _around_dates(value, sensor, setting):
        raise Untranslatable(f"its parameter {key} is named like a secret, yet changes with the date")
    return text is None


def _escaped(text: str, safe: str = "") -> str:
    return quote(text, safe, errors="replace")


def _path(sensor: Task, setting: Setting) -> tuple[str, list[str]]:
    """The path with its query, and the names of the parameters that were left out as secrets."""

    def rewritten(text: Any, what: str, safe: str) -> str:
        return as_template(setting.template(sensor, text, what), setting.layout, partial(_escaped, safe=safe))

    endpoint, _, query = known(sensor.get("endpoint"), str, "endpoint").partition("?")
    if "://" in endpoint:
        raise Untranslatable("its endpoint is a whole URL, and a rule holds no address")
    inline = [pair.partition("=") for pair in query.split("&") if pair]
    given = [(key, value, "%+,:") for key, _, value in inline]
    for key, value in known(sensor.get("request_params", {}), dict, "request_params").items():
        given.append((_escaped(str(key)), str(value) if isinstance(value, int | float) else value, ""))
    secrets = [key for key, value, _ in given if _is_secret(key, value, sensor, setting)]
    pairs = [f"{key}={rewritten(value, 'query', safe)}" for key, value, safe in given if key not in secrets]
    path = "/" + rewritten(endpoint, "endpoint", "/%:@,=+").lstrip("/")
    return path + ("?" + "&".join(pairs) if pairs else ""), secrets

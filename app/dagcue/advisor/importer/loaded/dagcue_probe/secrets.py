"""Collects the secrets that a DAG file reads, so that no value that holds one is reported."""

from __future__ import annotations

import base64
import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from .lookup import airflow_classes

# These cover the names that Airflow masks in its own logs, and a few more.
_SENSITIVE = re.compile(
    r"secret|passw|passphrase|pwd$|token|credential|authorization|keyfile|service_account|webhook|dsn"
    r"|(api|access|private|account|license)[_-]?key",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^@\s]+)@")
# A shorter secret would match by chance in ordinary names.
_MIN_LENGTH = 4
_MAX_DEPTH = 10


class Secrets:
    """The secrets seen so far: the passwords of connections, and values under a sensitive name."""

    def __init__(self) -> None:
        self._texts: set[str] = set()
        self._failures: list[tuple[BaseException, str]] = []
        conf = import_module("airflow.configuration").conf
        names = conf.get("core", "sensitive_var_conn_names", fallback="").lower().split(",")
        self._more_names = [name.strip() for name in names if name.strip()]
        for name, value in os.environ.items():
            # PWD is a folder, and Airflow's settings with such names are mostly switches and durations.
            if not name.startswith("AIRFLOW__") and name not in ("PWD", "OLDPWD"):
                self._collect(name, value)

    def watch_airflow(self) -> None:
        """Makes Airflow's ways of reading a Variable or a connection report here."""
        for variable in airflow_classes("airflow.sdk.Variable", "airflow.models.variable.Variable"):
            self._watch(variable, "get", self._collect, is_variable=True)
        for connection in airflow_classes("airflow.sdk.Connection", "airflow.models.connection.Connection"):
            for method in ("get", "get_connection_from_secrets"):
                if hasattr(connection, method):
                    self._watch(connection, method, self._collect_connection, is_variable=False)

    def are_in(self, value: Any) -> bool:
        """Returns whether a text contains a secret, or a number is one."""
        if isinstance(value, str):
            return any(text in value for text in self._texts)
        return type(value) is int and str(value) in self._texts

    def failed_variable(self, error: BaseException) -> str | None:
        """Returns the name of the Variable whose look-up raised this error, if one did."""
        return next((name for failure, name in self._failures if failure is error), None)

    def _watch(self, owner: Any, method: str, collect: Callable[[str, Any], None], is_variable: bool) -> None:
        original = getattr(owner, method)

        def watched(*args: Any, **kwargs: Any) -> Any:
            name = str(args[0] if args else kwargs.get("key", ""))
            try:
                value = original(*args, **kwargs)
            except Exception as error:
                self._failures += [(error, name)] if is_variable else []
                raise
            collect(name, value)
            return value

        setattr(owner, method, staticmethod(watched))

    def _collect_connection(self, _: str, connection: Any) -> None:
        self._collect("password", connection.password)
        self._collect("host", connection.host)
        self._collect("extra", connection.extra)
        if connection.password:
            self._add(base64.b64encode(f"{connection.login}:{connection.password}".encode()).decode())

    def _collect(self, name: str, value: Any, depth: int = 0) -> None:
        """Collects the secrets in a value. All that is nested under a sensitive name is secret."""
        if depth > _MAX_DEPTH:
            return
        if isinstance(value, dict):
            for key, item in value.items():
                self._collect(name if self._is_sensitive(name) else str(key), item, depth + 1)
        elif isinstance(value, (list, tuple)):
            for item in value:
                self._collect(name, item, depth + 1)
        elif type(value) in (str, int):
            text = str(value)
            for password in _URL_PASSWORD.findall(text):
                self._add(unquote(password))
            if self._is_sensitive(name):
                self._add(text)
            if text.lstrip().startswith(("{", "[")):
                with suppress(ValueError, RecursionError):
                    self._collect(name, json.loads(text), depth + 1)

    def _is_sensitive(self, name: str) -> bool:
        return bool(_SENSITIVE.search(name)) or any(each in name.lower() for each in self._more_names)

    def _add(self, secret: str) -> None:
        """Adds a secret, with the encodings in which it is commonly put into a URL or a header."""
        raw = secret.strip().encode(errors="replace")
        if len(raw) >= _MIN_LENGTH:
            self._texts |= {secret.strip(), quote(raw), quote(raw, safe=""), quote_plus(raw)}
            self._texts.add(base64.b64encode(raw).decode())

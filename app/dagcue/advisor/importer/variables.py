"""Gives the values of Airflow's Variables, from a file that `airflow variables export` wrote."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dagcue.advisor.findings import Finding, Severity
from dagcue.advisor.importer.values import INCOMPLETE, UNKNOWN
from dagcue.core.documents.read import read_json
from dagcue.core.errors import Malformed
from dagcue.core.text import join_names

MAX_BYTES = 10 * 2**20
SECRET_NAME = re.compile(r"(?i)key|token|secret|passw|pwd|auth|sig|credential|jwt|(?<![a-z])pass(?![a-z])")
_SECRET_TEXT = re.compile(r"(?i)://[^/@\s]*@|(key|token|secret|password|pwd|sig)=")
_ALSO_SECRET_NAME = re.compile(r"(?i)passphrase|service_account|webhook|dsn")


@dataclass
class Variables:
    """The Variables by name. `values` is None if no file was given, and then none is known."""

    values: Mapping[str, Any] | None = None
    # The names that the file lacks, for which a DAG's own default was taken.
    defaulted: set[str] = field(default_factory=set)

    def value(self, name: Any, as_json: bool) -> Any:
        """Returns a Variable as text or as parsed JSON. It is `UNKNOWN` if it is missing or may be secret."""
        if not isinstance(name, str) or self.values is None or name not in self.values:
            return UNKNOWN
        value = self.values[name]
        parsed = _parse(value) if isinstance(value, str) else UNKNOWN
        data = value if parsed is UNKNOWN else parsed
        shown = _without_secrets(name, data)
        if as_json:
            return shown
        if shown != data:
            return UNKNOWN
        return value if isinstance(value, str) else json.dumps(value)

    def get(self, args: list[Any], kwargs: dict[Any, Any]) -> Any:
        """Returns what `Variable.get` would for these arguments."""
        given = dict(zip(("key", "default", "deserialize_json"), args, strict=False)) | kwargs
        name, as_json = given.get("key"), given.get("deserialize_json", False)
        if (
            self.values is None
            or INCOMPLETE in given
            or not isinstance(name, str)
            or type(as_json) is not bool
        ):
            return UNKNOWN
        if name in self.values:
            return self.value(name, as_json)
        default = given.get("default", given.get("default_var", UNKNOWN))
        if default is not UNKNOWN:
            self.defaulted.add(name)
        return _without_secrets(name, default) if default and isinstance(default, str) else default

    def findings(self) -> list[Finding]:
        """Returns a warning if a default was taken, since an export does not hold every Variable."""
        if not self.defaulted:
            return []
        names = sorted(self.defaulted)
        message = f"The DAGs' own defaults were taken for Variables that the file lacks: {join_names(names)}."
        fix = "If Airflow gets one from its environment or a secrets backend, add it to the file."
        return [Finding("differs", Severity.WARNING, message, fix, {"variables": names})]


def read_variables(raw: bytes) -> Variables:
    """Returns the Variables in an export. Raises `Malformed` if it is not one."""
    if len(raw) > MAX_BYTES:
        raise Malformed(f"it is larger than {MAX_BYTES // 2**20} MiB")
    if not isinstance(exported := read_json(raw), dict):
        raise Malformed("it must be a JSON object of names and values, as airflow variables export writes")
    return Variables({name: _without_description(value) for name, value in exported.items()})


def _without_description(value: Any) -> Any:
    is_described = isinstance(value, dict) and value.keys() == {"value", "description"}
    return value["value"] if is_described else value


def _parse(text: str) -> Any:
    try:
        return read_json(text.encode())
    except Malformed:
        return UNKNOWN


def _without_secrets(name: str, value: Any) -> Any:
    """Returns a copy of a JSON value, with `UNKNOWN` for whatever looks like a secret."""
    if SECRET_NAME.search(name) or _ALSO_SECRET_NAME.search(name):
        return UNKNOWN
    if isinstance(value, dict):
        return {key: _without_secrets(key, each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without_secrets(name, each) for each in value]
    return UNKNOWN if isinstance(value, str) and _SECRET_TEXT.search(value) else value

"""Builds `Settings` from dagcue.toml and the environment, or reports what is wrong in one line."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dagcue.config.channels import ChannelSettings, notify_errors
from dagcue.config.console import group_errors
from dagcue.config.hooks import HookSettings
from dagcue.config.queues import QueueSettings, check_queues
from dagcue.config.schema import SettingsSchema
from dagcue.config.secrets import find_secrets
from dagcue.config.settings import AirflowSettings, Settings
from dagcue.config.sources import SourceSchemas, load_source
from dagcue.core import fields
from dagcue.core.access import DEFAULT, Team, matches_any
from dagcue.core.documents.read import decode
from dagcue.core.documents.syntax_hints import toml_hint
from dagcue.core.documents.variables import REFERENCE
from dagcue.core.errors import Invalid, Malformed, suggest

DEFAULT_FILE = Path("dagcue.toml")

# Each of these variables supplies a setting if the file leaves it out.
_VARIABLES = {
    "DAGCUE_DATABASE": ("database",),
    "DAGCUE_LOG_LEVEL": ("log_level",),
    "DAGCUE_LOG_FORMAT": ("log_format",),
}
_AIRFLOW_VARIABLES = {
    f"DAGCUE_AIRFLOW_{key.upper()}": ("airflow", DEFAULT, key)
    for key in ("url", "username", "password", "token")
}
# The class that holds each entry of these tables.
_TABLES = {
    "airflow": AirflowSettings,
    "hooks": HookSettings,
    "queues": QueueSettings,
    "channels": ChannelSettings,
    "teams": Team,
}


class ConfigError(Exception):
    """Raised for a wrong setting. The message is one line that names the setting."""


def read_settings(path: Path | None, environ: Mapping[str, str], source_schemas: SourceSchemas) -> Settings:
    """Reads the file and the environment, or raises ConfigError for the first wrong setting.

    Call it through `dagcue.gateways.settings.load_settings`, which supplies the registered types of source.
    """
    if path is None and environ.get("DAGCUE_CONFIG"):
        path = Path(environ["DAGCUE_CONFIG"])
    if path is None and DEFAULT_FILE.exists():
        path = DEFAULT_FILE
    origins: dict[str, str] = {}
    try:
        document = _expand_variables(_read_toml(path), environ, "") if path else {}
        origins = _apply_variables(document, environ)
        return _build(fields.load(SettingsSchema(), document), document, environ, source_schemas)
    except Invalid as error:
        field, [message, *_] = next(iter(error.errors.items()))
        where = origins.get(field) or f"{path}: {field}"
        raise ConfigError(f"{where}: {message}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        text = decode(path.read_bytes())
        return tomllib.loads(text)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except Malformed as error:
        raise ConfigError(f"{path}: {error}") from None
    except tomllib.TOMLDecodeError as error:
        hint = toml_hint(text, str(error))
        raise ConfigError(f"{path}: {error}" + (f": {hint}" if hint else "")) from None


def _expand_variables(value: Any, environ: Mapping[str, str], field: str) -> Any:
    """Replaces each ${NAME} in the value's strings. `field` is the value's path, for errors."""

    def lookup(reference: re.Match[str]) -> str:
        escaped, name = reference.groups()
        if not escaped and name not in environ:
            raise Invalid({field: f"The environment variable {name} is not set."})
        return reference[0][1:] if escaped else environ[name]

    if isinstance(value, dict):
        return {
            key: _expand_variables(item, environ, f"{field}.{key}".lstrip(".")) for key, item in value.items()
        }
    if isinstance(value, list):
        return [_expand_variables(item, environ, field) for item in value]
    return REFERENCE.sub(lookup, value) if isinstance(value, str) else value


def _apply_variables(document: dict[str, Any], environ: Mapping[str, str]) -> dict[str, str]:
    """Fills in, from DAGCUE_* variables, the settings that the file leaves out.

    Returns the variable's name for each such setting, so that an error can name the variable instead of the
    file.
    """
    origins = {}
    variables = _VARIABLES | ({} if "airflow" in document else _AIRFLOW_VARIABLES)
    for variable, (*tables, key) in variables.items():
        if tables or key not in document:
            origins[".".join([*tables, key])] = variable
        if environ.get(variable):
            table = document
            for name in tables:
                table = table.setdefault(name, {})
            table.setdefault(key, environ[variable])
    return origins


def _build(
    data: dict[str, Any], document: dict[str, Any], environ: Mapping[str, str], source_schemas: SourceSchemas
) -> Settings:
    """Builds the settings from the validated `data`, and runs the checks that span several tables."""
    data["sources"] = {
        name: load_source(name, table, source_schemas) for name, table in data.get("sources", {}).items()
    }
    for table, build in _TABLES.items():
        if entries := data.pop(table, None):
            data[table] = {name: build(name=name, **entry) for name, entry in entries.items()}
    admin_token = environ.get("DAGCUE_ADMIN_TOKEN", "").strip() or None
    # A channel's address is a secret, because anyone who has it can post to the channel.
    addresses = [each.url or each.webhook or each.pagerduty for each in data.get("channels", {}).values()]
    # TOML splits an unquoted name such as ssl.key.pem, and only a queue's settings have it whole.
    of_queues = [secret for each in data.get("queues", {}).values() for secret in each.secrets]
    secrets = frozenset(filter(None, [admin_token, *addresses, *of_queues, *find_secrets(document)]))
    settings = Settings(**data, admin_token=admin_token, secrets=secrets)
    if "teams" in data:
        _check_grants(settings, document["teams"])
    if errors := group_errors(settings.console, settings.teams):
        raise Invalid(errors)
    if first_error := next(notify_errors(settings.catalog), None):
        field, message = first_error
        raise Invalid({field: message})
    _check_ca_files(settings)
    check_queues(settings.queues, settings.hooks)
    return settings


def _check_grants(settings: Settings, team_tables: Mapping[str, Any]) -> None:
    """Rejects a grant without `*` that matches no Airflow, source or channel.

    It is most likely a typo, which would otherwise show only when the team is refused.
    """
    catalog = settings.catalog
    known = {"airflow": catalog.airflows, "sources": set(catalog.sources), "channels": catalog.channels}
    for team, grants in team_tables.items():
        for kind, names in known.items():
            for glob in grants.get(kind, ()):
                if "*" not in glob and not any(matches_any(name, [glob]) for name in names):
                    message = f"There is no [{kind}.{glob}]. {suggest(glob, names)}"
                    raise Invalid({f"teams.{team}.{kind}": message})


def _check_ca_files(settings: Settings) -> None:
    for table in ("airflow", "sources", "channels"):
        for name, entry in getattr(settings, table).items():
            if entry.ca_file and not entry.ca_file.is_file():
                raise Invalid({f"{table}.{name}.ca_file": f"There is no file {entry.ca_file}."})

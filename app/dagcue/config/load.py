"""From `dagcue.toml` and the environment to `Settings`, or to one line that says what is wrong."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from dagcue.config.channels import ChannelSettings, notify_problems
from dagcue.config.console import group_problems
from dagcue.config.hooks import HookSettings
from dagcue.config.schema import SettingsSchema
from dagcue.config.settings import AirflowSettings, Settings
from dagcue.config.sources import SourceSchemas, load_source
from dagcue.core import fields
from dagcue.core.access import DEFAULT, Team, matches_any
from dagcue.core.documents.read import decode
from dagcue.core.documents.syntax_hints import toml_hint
from dagcue.core.errors import Invalid, Malformed, suggest

DEFAULT_FILE = Path("dagcue.toml")

# Each variable stands in for a setting that the file leaves out.
_VARIABLES = {
    "DAGCUE_DATABASE": ("database",),
    "DAGCUE_LOG_LEVEL": ("log_level",),
    "DAGCUE_LOG_FORMAT": ("log_format",),
}
_AIRFLOW_VARIABLES = {
    f"DAGCUE_AIRFLOW_{key.upper()}": ("airflow", DEFAULT, key)
    for key in ("url", "username", "password", "token")
}
_TABLES = {
    "airflow": AirflowSettings,
    "hooks": HookSettings,
    "channels": ChannelSettings,
    "teams": Team,
}
_REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")
_SECRET_KEY = re.compile(r"password|secret|token$|key$|authorization|cookie", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^@]+)@")


class ConfigError(Exception):
    """A wrong setting, told in one line."""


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
        document = _expanded(_read(path), environ, "") if path else {}
        origins = _fill_in(document, environ)
        return _build(fields.load(SettingsSchema(), document), document, environ, source_schemas)
    except Invalid as error:
        field, [message, *_] = next(iter(error.errors.items()))
        raise ConfigError(f"{origins.get(field) or f'{path}: {field}'}: {message}") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        text = decode(path.read_bytes())
        return tomllib.loads(text)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except Malformed as error:
        raise ConfigError(f"{path}: {error}") from None
    except tomllib.TOMLDecodeError as error:
        slip = toml_hint(text, str(error))
        raise ConfigError(f"{path}: {error}" + (f": {slip}" if slip else "")) from None


def _expanded(value: Any, environ: Mapping[str, str], field: str) -> Any:
    def lookup(reference: re.Match[str]) -> str:
        escaped, name = reference.groups()
        if not escaped and name not in environ:
            raise Invalid({field: f"The environment variable {name} is not set."})
        return reference[0][1:] if escaped else environ[name]

    if isinstance(value, dict):
        return {key: _expanded(item, environ, f"{field}.{key}".lstrip(".")) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item, environ, field) for item in value]
    return _REFERENCE.sub(lookup, value) if isinstance(value, str) else value


def _fill_in(document: dict[str, Any], environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the variable behind each field that is the environment's to give."""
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
    data["sources"] = {
        name: load_source(name, table, source_schemas) for name, table in data.get("sources", {}).items()
    }
    for table, build in _TABLES.items():
        if entries := data.pop(table, None):
            data[table] = {name: build(name=name, **entry) for name, entry in entries.items()}
    admin_token = environ.get("DAGCUE_ADMIN_TOKEN", "").strip() or None
    # A channel's address is what lets anyone post to it.
    addresses = [each.url or each.webhook for each in data.get("channels", {}).values()]
    secrets = frozenset(filter(None, [admin_token, *addresses, *_secrets(document, "")]))
    settings = Settings(**data, admin_token=admin_token, secrets=secrets)
    if "teams" in data:
        _check_grants(settings, document["teams"])
    if problems := group_problems(settings.console, settings.teams):
        raise Invalid(problems)
    for field, message in notify_problems(settings.catalog):
        raise Invalid({field: message})
    _check_files(settings)
    return settings


def _check_grants(settings: Settings, written: Mapping[str, Any]) -> None:
    """A grant that names nothing is most likely a slip, and would show only when a team is refused."""
    catalog = settings.catalog
    known = {"airflow": catalog.airflows, "sources": set(catalog.sources), "channels": catalog.channels}
    for team, grants in written.items():
        for kind, names in known.items():
            for glob in grants.get(kind, ()):
                if "*" not in glob and not any(matches_any(name, [glob]) for name in names):
                    message = f"There is no [{kind}.{glob}]. {suggest(glob, names)}"
                    raise Invalid({f"teams.{team}.{kind}": message})


def _check_files(settings: Settings) -> None:
    for table in ("airflow", "sources", "channels"):
        for name, entry in getattr(settings, table).items():
            if entry.ca_file and not entry.ca_file.is_file():
                raise Invalid({f"{table}.{name}.ca_file": f"There is no file {entry.ca_file}."})


def _secrets(value: Any, key: str) -> Iterator[str]:
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else ((key, each) for each in value):
            yield from _secrets(item, name)
    elif isinstance(value, str):
        if _SECRET_KEY.search(key):
            yield value
        for password in _URL_PASSWORD.findall(value):
            yield from (password, unquote(password))

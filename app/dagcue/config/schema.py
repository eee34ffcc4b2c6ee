"""The schema of dagcue.toml. An error message must never repeat a value that could be a secret."""

import re
import shlex
from datetime import timedelta
from pathlib import Path
from typing import Any

from marshmallow import ValidationError, validates_schema

from dagcue.config.channels import ChannelSchema
from dagcue.config.console import ConsoleSchema
from dagcue.config.fields import entries, globs, secret, web_address
from dagcue.config.hooks import HookSchema
from dagcue.config.limits import LimitsSchema
from dagcue.config.queues import QueueSchema
from dagcue.core import fields
from dagcue.core.rules.alert_schema import notify_field

_SECOND = timedelta(seconds=1)
_CREDENTIAL_SETTINGS = ("mwaa", "username", "token", "token_file", "token_command")


# The user, the hosts with their ports, the database and the query.
_SEVERAL_HOSTS = re.compile(r"([^@]*@)?((?:[\w.-]+(?::\d+)?,)+[\w.-]+(?::\d+)?)(/[^?@]*)?(?:\?([^@]*))?")


def _parse_database_url(url: str) -> str:
    scheme, _, rest = url.partition("://")
    if scheme in ("postgres", "postgresql", "postgresql+psycopg") and rest:
        return f"postgresql+psycopg://{_move_hosts_to_query(rest)}"
    if scheme == "sqlite" and rest.startswith("/") and rest[1:] not in ("", ":memory:"):
        return url
    raise ValueError("Must be postgresql://user@host/name or sqlite:///path/to/file.db.")


def _move_hosts_to_query(rest: str) -> str:
    """Rewrites libpq's `user@a:5432,b:5432/name` in the only form in which SQLAlchemy reads several ports."""
    found = _SEVERAL_HOSTS.fullmatch(rest)
    if not found or ":" not in found[2]:
        return rest
    user, hosts, name, query = found.groups("")
    parameters = [f"host={host}" for host in hosts.split(",")]
    return f"{user}{name or '/'}?{'&'.join(filter(None, [*parameters, query]))}"


def _parse_command(value: Any) -> tuple[str, ...]:
    words = shlex.split(value) if isinstance(value, str) else value
    if not (isinstance(words, list) and words and all(isinstance(word, str) for word in words)):
        raise ValueError('Must be a command, as text or as a list: ["gcloud", "auth", "print-access-token"].')
    return tuple(words)


def _parse_environment(name: str) -> str:
    if not re.fullmatch(r"[a-zA-Z][0-9a-zA-Z_-]{0,79}", name):
        raise ValueError('Must be the environment name, such as "my-environment", not an ARN or a URL.')
    return name


def _parse_region(name: str) -> str:
    if not re.fullmatch(r"[a-z]{2,4}(-[a-z]+)+-[0-9]+", name):
        raise ValueError('Must be an AWS region, such as "eu-west-1".')
    return name


def _parse_rate(value: Any) -> float:
    if not 0.001 <= (rate := fields.parse_number(value)) <= 1_000_000:
        raise ValueError("Must be from 0.001 to 1000000.")
    return float(rate)


class AirflowSchema(fields.Strict):
    url = fields.text("Its address, with any path prefix.", web_address, longest=2000)
    mwaa = fields.text("The name of an MWAA environment, in place of `url`.", _parse_environment)
    region = fields.text("The AWS region of `mwaa`.", _parse_region)
    web_url = fields.text("Its address for people, if different.", web_address, longest=2000)
    username = fields.text("With `password`.")
    password = secret("With `username`.")
    token = secret("A bearer token.")
    token_file = fields.text("A file that holds a bearer token.", Path, longest=4096)
    token_command = fields.Parsed("A command that prints a bearer token.", _parse_command, {})
    ca_file = fields.text("The certificate of a private CA.", Path, longest=4096)
    timeout = fields.duration("For each call.", least=_SECOND)
    poll = fields.duration("How often unfinished runs are read.", least=_SECOND)
    max_concurrent = fields.whole("Calls in flight, per process.", 1, 256)
    max_per_second = fields.Parsed("Launches, over all replicas.", _parse_rate, {})
    max_queued = fields.whole("Our runs queued there before the rest are held.", 1, 10_000_000)

    @validates_schema
    def _check_address(self, data: dict[str, Any], **_: Any) -> None:
        if "url" in data and "mwaa" in data:
            raise ValidationError("Give one of url and mwaa, not both.", "mwaa")
        if "url" not in data and "mwaa" not in data:
            raise ValidationError(self.fields["url"].error_messages["required"], "url")
        if "region" in data and "mwaa" not in data:
            raise ValidationError("It applies only with mwaa.", "region")

    @validates_schema
    def _check_credentials(self, data: dict[str, Any], **_: Any) -> None:
        if ("username" in data) != ("password" in data):
            missing = "password" if "username" in data else "username"
            raise ValidationError("Give both username and password.", missing)
        if len(given := [name for name in _CREDENTIAL_SETTINGS if name in data]) > 1:
            raise ValidationError(f"Give one of {' and '.join(given)}, not both.", given[1])


class TeamSchema(fields.Strict):
    dags = globs("DAGs that it may launch.")
    upstreams = globs("Other DAGs and rules that it may wait on.")
    airflow = globs("Airflows that it may use.")
    sources = globs("Sources that it may read.")
    channels = globs("Channels that it may notify.")
    events = globs("Event types that it may read and wait on.")
    max_running = fields.whole("Its unfinished runs, over all its rules.", 1, 10_000_000)
    notify = notify_field("Which alerts of all its rules go to which channels.")


class SettingsSchema(fields.Strict):
    database = secret("dagcue's own database.", parse=_parse_database_url)
    pgbouncer = fields.flag("Whether `database` is a pooler in transaction mode.")
    database_direct = secret("The same database without the pooler.", parse=_parse_database_url)
    url = fields.text("Where people reach this dagcue, for links.", web_address, longest=2000)
    retention = fields.duration("How long payloads and evidence are kept.", least=timedelta(days=1))
    lease = fields.duration("How long a worker's claim outlives it.", least=2 * _SECOND)
    log_level = fields.choice("The least that is logged.", ("debug", "info", "warning", "error"))
    log_format = fields.choice("`auto` is text on a terminal, else JSON.", ("auto", "json", "text"))
    airflow = entries("The Airflows.", AirflowSchema)
    # The settings of a source depend on its type, so `load_source` validates each table.
    sources = entries("What conditions may read.", None)
    teams = entries("Who may use what.", TeamSchema)
    hooks = entries("Who may send webhooks.", HookSchema)
    queues = entries("The SQS queues and Kafka topics that workers consume.", QueueSchema)
    channels = entries("Where alerts may be sent.", ChannelSchema)
    limits = fields.nested("Rates of requests.", LimitsSchema)
    console = fields.nested("How people sign in.", ConsoleSchema)

"""The operator's settings as frozen objects. Secrets are kept out of every `repr`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from dagcue.config.channels import ChannelSettings
from dagcue.config.console import ConsoleSettings
from dagcue.config.hooks import HookSettings
from dagcue.config.limits import Limits
from dagcue.config.queues import QueueSettings
from dagcue.core.access import DEFAULT, EVERYTHING, Catalog, SourceEntry, Team


@dataclass(frozen=True)
class AirflowSettings:
    name: str
    # This is empty for MWAA, whose address comes from AWS.
    url: str = ""
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    token_file: Path | None = None
    token_command: tuple[str, ...] | None = field(default=None, repr=False)
    ca_file: Path | None = None
    # Where people's browsers reach Airflow, if that is not `url`.
    web_url: str | None = None
    timeout: timedelta = timedelta(seconds=20)
    max_concurrent: int = 4
    max_per_second: float = 20
    max_queued: int = 100
    # How often unfinished runs are polled.
    poll: timedelta = timedelta(seconds=2)
    # The name of an MWAA environment, and its AWS region if that is not the machine's.
    mwaa: str | None = None
    region: str | None = None


@dataclass(frozen=True)
class SourceSettings:
    name: str
    type: str
    url: str = field(repr=False)
    timeout: timedelta = timedelta(seconds=30)
    max_concurrent: int = 4
    min_every: timedelta = timedelta(0)
    # The rest are set only for the types whose schema declares them.
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    ca_file: Path | None = None
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # Any other setting that the type declares, by name. One that the file leaves out is absent.
    extra: Mapping[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Settings:
    database: str = field(default="sqlite:///.dagcue/dagcue.db", repr=False)
    # Whether `database` goes through a pooler in transaction mode. `database_direct` bypasses it, for LISTEN.
    pgbouncer: bool = False
    database_direct: str | None = field(default=None, repr=False)
    # Where people reach this dagcue, for links.
    url: str | None = None
    retention: timedelta = timedelta(days=90)
    # How long a lease lasts if its worker dies.
    lease: timedelta = timedelta(seconds=15)
    log_level: str = "info"
    log_format: str = "auto"
    admin_token: str | None = field(default=None, repr=False)
    airflow: Mapping[str, AirflowSettings] = field(default_factory=dict)
    sources: Mapping[str, SourceSettings] = field(default_factory=dict)
    teams: Mapping[str, Team] = field(default_factory=lambda: {DEFAULT: EVERYTHING})
    hooks: Mapping[str, HookSettings] = field(default_factory=dict)
    queues: Mapping[str, QueueSettings] = field(default_factory=dict)
    channels: Mapping[str, ChannelSettings] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    console: ConsoleSettings = field(default_factory=ConsoleSettings)
    # Values that must never be logged.
    secrets: frozenset[str] = field(default=frozenset(), repr=False)

    @cached_property
    def catalog(self) -> Catalog:
        """The names and grants that rules are checked against, without addresses or secrets."""
        sources = {name: SourceEntry(each.type, each.min_every) for name, each in self.sources.items()}
        return Catalog(self.teams, frozenset(self.airflow), sources, frozenset(self.channels))

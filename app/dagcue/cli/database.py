"""`dagcue db`: the commands that migrate and copy the database."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dagcue.cli.service import config_option

if TYPE_CHECKING:
    from dagcue.config.settings import Settings


@contextmanager
def _settings(config: Path | None) -> Iterator["Settings"]:
    """Yields the settings. A `ConfigError`, in loading them or inside the block, exits with one line."""
    from dagcue.config.load import ConfigError
    from dagcue.gateways.settings import load_settings

    try:
        yield load_settings(config, os.environ)
    except ConfigError as error:
        sys.exit(f"dagcue: {error}")


@click.group()
def db() -> None:
    """Migrate the database, or move it to PostgreSQL."""


@db.command()
@config_option
def migrate(config: Path | None) -> None:
    """Bring the database up to this version's schema.

    `serve` and `worker` do this themselves as they start.
    """
    from dagcue.services.operations.database import migrate_database

    with _settings(config) as settings:
        before, after = migrate_database(settings)
    if before == after:
        click.echo(f"The database has schema {after} already.")
    else:
        click.echo(f"Migrated from schema {before} to {after}." if before else f"Created schema {after}.")


@db.command()
@config_option
@click.argument("target")
def copy(config: Path | None, target: str) -> None:
    """Copy this installation from SQLite to an empty PostgreSQL database, all or nothing.

    TARGET is postgresql://user@host/name; its password may be in $PGPASSWORD. Stop dagcue first.
    The SQLite file is left as it is.
    """
    from dagcue.services.operations.database import move_to_postgresql

    with _settings(config) as settings:
        counts = move_to_postgresql(settings, target)
    for table, count in counts.items():
        click.echo(f"{count:>12,}  {table}")
    click.echo(f"Copied {sum(counts.values()):,} rows. Now set `database` to the target, and start dagcue.")

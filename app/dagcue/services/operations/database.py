"""Opens the database, reports why it cannot be used, and carries out the `dagcue db` commands.

Every failure is raised as a ConfigError, whose message is the one line to show to the operator.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import sqlalchemy as sa

from dagcue.config.load import ConfigError
from dagcue.config.schema import SettingsSchema
from dagcue.config.settings import Settings
from dagcue.core import fields
from dagcue.core.errors import Invalid, ServiceUnavailable
from dagcue.core.time.instant import Clock
from dagcue.store.copying import CannotCopy, copy_database
from dagcue.store.database import Database
from dagcue.store.migrate import NewerSchema, head, migrate


class DatabaseConfigError(ConfigError):
    """The `database` setting names a database that cannot be used. `cause` says why."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"database: {cause}")
        self.cause = cause


def open_database(settings: Settings, clock: Clock | None = None, schema: str | None = None) -> Database:
    """Builds the connection pool without connecting. Raises DatabaseConfigError if it cannot."""
    try:
        return Database(settings, clock, schema)
    except ModuleNotFoundError:
        raise DatabaseConfigError("PostgreSQL needs its driver. Install dagcue[postgres].") from None
    except OSError as error:
        raise DatabaseConfigError(f"{error.filename}: {error.strerror}") from None
    except ValueError:
        raise DatabaseConfigError("The URL is malformed. Percent-encode any @ or / in a password.") from None


@contextmanager
def translate_database_errors() -> Iterator[None]:
    """Turns a failure of the database during start-up or a `db` command into DatabaseConfigError."""
    try:
        yield
    except NewerSchema as error:
        raise DatabaseConfigError(str(error)) from None
    except ServiceUnavailable as error:
        raise DatabaseConfigError(error.cause or str(error)) from None
    except sa.exc.DBAPIError as error:
        # For example, the role may not create tables, or the file is not a database.
        raise DatabaseConfigError(str(error.orig).splitlines()[0]) from None


def migrate_database(settings: Settings) -> tuple[str | None, str]:
    """Migrates the database. Returns the schema that it had, if any, and the one that it has afterwards."""
    with translate_database_errors(), closing(open_database(settings)) as db:
        return migrate(db), head()


def move_to_postgresql(settings: Settings, target_url: str) -> dict[str, int]:
    """Copies the configured SQLite database to PostgreSQL, and returns the number of rows in each table."""
    url = sa.make_url(settings.database)
    if url.get_backend_name() != "sqlite":
        raise DatabaseConfigError(
            "It is PostgreSQL already. Run the copy with the settings that name the SQLite file."
        )
    if not Path(url.database or "").is_file():
        raise DatabaseConfigError(f"There is no file {url.database}. Run this where dagcue runs.")
    with (
        translate_database_errors(),
        closing(open_database(settings)) as source,
        # The target may be behind a pooler, and assuming one costs a copy nothing.
        closing(
            open_database(replace(settings, database=_parse_target(target_url), pgbouncer=True))
        ) as target,
    ):
        try:
            return copy_database(source, target)
        except CannotCopy as error:
            raise ConfigError(f"Nothing was copied. {error}") from None


def _parse_target(url: str) -> str:
    """Validates the target as a PostgreSQL URL, and returns it in the form that settings hold."""
    try:
        checked: str = fields.load(SettingsSchema(), {"database": url})["database"]
    except Invalid:
        checked = ""
    if not checked.startswith("postgresql"):
        raise ConfigError("The target must be postgresql://user@host/name.")
    return checked

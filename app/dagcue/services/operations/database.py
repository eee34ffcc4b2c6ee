"""What the `db` commands do. Each raises ConfigError with the one line to show."""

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
from dagcue.services.operations.startup import open_database
from dagcue.store.copying import CannotCopy, copy_database
from dagcue.store.migrate import NewerSchema, head, migrate


def migrate_database(settings: Settings) -> tuple[str | None, str]:
    """The schema that it had, if any, and the one that it has."""
    with _in_one_line(), closing(open_database(settings)) as db:
        return migrate(db), head()


def move_to_postgresql(settings: Settings, target_url: str) -> dict[str, int]:
    """Returns the rows of each table."""
    url = sa.make_url(settings.database)
    if url.get_backend_name() != "sqlite":
        raise ConfigError(
            "database: It is PostgreSQL already. Run the copy with the settings that name the SQLite file."
        )
    if not Path(url.database or "").is_file():
        raise ConfigError(f"database: There is no file {url.database}. Run this where dagcue runs.")
    with (
        _in_one_line(),
        closing(open_database(settings)) as source,
        # The target may be behind a pooler, and a copy loses nothing by allowing for one.
        closing(open_database(replace(settings, database=_postgresql(target_url), pgbouncer=True))) as target,
    ):
        return copy_database(source, target)


def _postgresql(url: str) -> str:
    try:
        checked: str = fields.load(SettingsSchema(), {"database": url})["database"]
    except Invalid:
        checked = ""
    if not checked.startswith("postgresql"):
        raise ConfigError("The target must be postgresql://user@host/name.")
    return checked


@contextmanager
def _in_one_line() -> Iterator[None]:
    try:
        yield
    except CannotCopy as error:
        raise ConfigError(f"Nothing was copied. {error}") from None
    except NewerSchema as error:
        raise ConfigError(f"database: {error}") from None
    except ServiceUnavailable as error:
        raise ConfigError(f"database: {error.cause or error}") from None
    except sa.exc.DBAPIError as error:
        # Such as a role that may not create tables, or a file that is not a database.
        raise ConfigError(f"database: {str(error.orig).splitlines()[0]}") from None

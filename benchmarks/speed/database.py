"""The database of one installation. Every statement that bypasses dagcue's API is in this file.

Those that serve both versions use only tables and columns that the release has too.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from benchmarks.speed.cpu import cpu_seconds, process_tree
from dagcue.store.columns import Instant
from sandbox.postgres import Postgres

KINDS = {"postgresql": "PostgreSQL", "sqlite": "SQLite"}
# The number of decisions, each with one event and one match, that `multiply_history` copies.
SEEDS = 10


class Database:
    def __init__(self, url: str, server: Postgres | None) -> None:
        self.url, self._server = url, server
        self._engine = sa.create_engine(
            url, isolation_level="AUTOCOMMIT", connect_args={} if server else {"timeout": 60}
        )

    def close(self) -> None:
        self._engine.dispose()

    def sql(self, statement: str | sa.Executable) -> list[Any]:
        with self._engine.connect() as connection:
            result = connection.execute(sa.text(statement) if isinstance(statement, str) else statement)
            return list(result) if result.returns_rows else []

    def cpu_seconds(self) -> float:
        """Returns the CPU time of the database's server, which is zero for SQLite."""
        return cpu_seconds(process_tree(self._server.pid)) if self._server else 0

    def decisions(self, *states: str, rules: str = "%") -> int:
        """Counts the decisions in those states. `rules` is a LIKE pattern."""
        listed = ", ".join(f"'{state}'" for state in states)
        return self._count(f"decisions WHERE state IN ({listed}) AND rule LIKE '{rules}'")

    def decided(self) -> int:
        return self._count("decisions WHERE decided_at IS NOT NULL")

    def launched_run(self, dag: str) -> str | None:
        """Returns the id of a run of that DAG which dagcue knows to be in Airflow, and not to have ended."""
        rows = self.sql(f"SELECT run_id FROM decisions WHERE state = 'launched' AND dag = '{dag}' LIMIT 1")
        return str(rows[0][0]) if rows else None

    def checked(self) -> int:
        return self._count("decisions WHERE evidence IS NOT NULL")

    def matches(self, rule: str | None = None) -> int:
        return self._count(f"matches WHERE rule = '{rule}'" if rule else "matches")

    def events_counted(self, rule: str | None = None) -> int:
        """Adds up the values that the waiting decisions last saw for their first condition.

        An event is in this total only once it has been routed, and its decision has been checked.
        """
        of_rule = f" AND rule = '{rule}'" if rule else ""
        rows = self.sql(f"SELECT CAST(evidence AS text) FROM decisions WHERE state = 'waiting'{of_rule}")
        return sum(int(json.loads(text)[0].get("value") or 0) for (text,) in rows if text)

    def backlog_seconds(self, team: str) -> float:
        """Returns how long the oldest input in a team's backlog has waited to be routed."""
        oldest = sa.text(f"SELECT min(since) AS since FROM backlog WHERE team = '{team}'")
        since = self.sql(oldest.columns(since=Instant))[0][0]
        return (datetime.now(UTC) - since).total_seconds() if since else 0

    def make_ticks_due(self, at: datetime) -> None:
        self.sql(sa.text("UPDATE rules SET next_tick_at = :at").bindparams(sa.bindparam("at", at, Instant)))

    def make_forecasts_due(self, at: datetime) -> None:
        self.sql(
            sa.text("UPDATE forecast_queue SET due_at = :at").bindparams(sa.bindparam("at", at, Instant))
        )

    def launched_with_forecast(self) -> int:
        return self._count("decisions JOIN forecasts ON decision = id WHERE state = 'launched'")

    def multiply_history(self, size: int) -> None:
        """Copies the seeds until there are `size` more of each. The newest copy is an hour old."""
        step = f"{SEEDS} * n"
        changes = {
            "decisions": {
                "id": f"id + {step}",
                "partition": "partition || '-' || n",
                "run_id": "run_id || n",
            },
            "events": {"serial": f"serial + {step}", "id": "id || '-' || n"},
            "matches": {"event": f"event + {step}", "slot": "slot || '-' || n", "feeds": "feeds || '-' || n"},
        }
        series = f"WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {size // SEEDS})"
        for table, changed in changes.items():
            columns = [column["name"] for column in sa.inspect(self._engine).get_columns(table)]
            dates = filter(_is_instant, columns)
            changed |= {name: self._earlier(name, f"3600 + {size} - {step}") for name in dates}
            names = ", ".join(f'"{name}"' for name in columns)
            values = ", ".join(changed.get(name, f'"{name}"') for name in columns)
            self.sql(f"INSERT INTO {table} ({names}) {series} SELECT {values} FROM s CROSS JOIN {table}")
        if self._server:
            last = size + SEEDS
            self.sql(f"SELECT setval('decisions_id_seq', {last}), setval('events_serial_seq', {last})")

    def copy_to_earlier_days(self, days: int) -> None:
        """Copies the decisions and the member list of one daily partition to that many days before it."""
        series = f"WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {days})"
        day = (
            "CAST(CAST(partition AS date) - n AS text)" if self._server else "date(partition, -n || ' days')"
        )
        for table in ("decisions", "member_lists"):
            described = sa.inspect(self._engine).get_columns(table)
            columns = [column["name"] for column in described if column["name"] != "id"]
            changed = {name: self._earlier(name, "86400 * n") for name in columns if _is_instant(name)}
            changed |= {"partition": day, "run_id": "run_id || '-' || n"}
            names = ", ".join(f'"{name}"' for name in columns)
            values = ", ".join(changed.get(name, f'"{name}"') for name in columns)
            self.sql(f"INSERT INTO {table} ({names}) {series} SELECT {values} FROM s CROSS JOIN {table}")

    def finish_housekeeping(self) -> None:
        """Does now the vacuum and the checkpoint that seeding would otherwise cause during a measurement."""
        if self._server:
            self.sql("VACUUM ANALYZE")
            self.sql("CHECKPOINT")

    def _count(self, rows: str) -> int:
        return int(self.sql(f"SELECT count(*) FROM {rows}")[0][0])

    def _earlier(self, column: str, seconds: str) -> str:
        if self._server:
            return f"\"{column}\" - interval '1 second' * ({seconds})"
        return f"strftime('%Y-%m-%d %H:%M:%f000', \"{column}\", -({seconds}) || ' seconds')"


class Warehouse:
    """A PostgreSQL for rules to read, which counts the statements that reach it."""

    def __init__(self) -> None:
        self._server = Postgres().start()
        self._database = Database(self._server.url(), self._server)
        self.source = f'[sources.warehouse]\ntype = "sql"\nurl = "{self._database.url}"\n'

    def close(self) -> None:
        self._database.close()
        self._server.stop()

    def load_orders(self, day: str, tenants: Sequence[str]) -> None:
        """Creates the table `orders` with a row for each tenant, and starts to count statements."""
        self._database.sql("CREATE TABLE orders (order_date date, tenant_id text)")
        rows = ", ".join(f"('{day}', '{tenant}')" for tenant in tenants)
        self._database.sql(f"INSERT INTO orders VALUES {rows}")
        self._database.sql("ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements")
        self._database.close()
        self._server.restart()
        self._database.sql("CREATE EXTENSION pg_stat_statements")

    def statements_naming(self, table: str) -> int:
        calls = f"SELECT sum(calls) FROM pg_stat_statements WHERE strpos(query, '{table}') > 0"
        return int(self._database.sql(calls)[0][0])


@contextmanager
def new_database(kind: str, folder: Path) -> Iterator[Database]:
    """Yields an empty, durable database. On PostgreSQL it has its own server, whose CPU is all its own."""
    with ExitStack() as stack:
        if kind == "sqlite":
            database = Database(f"sqlite:///{folder}/dagcue.db", None)
            database.sql("PRAGMA journal_mode = WAL")
        else:
            server = stack.enter_context(Postgres(durable=True))
            database = Database(server.url(), server)
        stack.callback(database.close)
        yield database


def _is_instant(column: str) -> bool:
    """Says whether a column holds one time. `met_at` holds JSON, with a time for each condition."""
    return column.endswith("_at") and column != "met_at"

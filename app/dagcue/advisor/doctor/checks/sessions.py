"""Checks the sessions on Airflow's PostgreSQL for lock waits, long transactions and too many connections."""

from collections import defaultdict
from collections.abc import Iterator

from dagcue.advisor.doctor.formatting import format_duration, format_names, unchecked
from dagcue.advisor.doctor.postgres import Database, Server, Session
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.findings import Finding, Severity
from dagcue.core.text import pluralise

# Schedulers constantly wait a few milliseconds for each other's row locks, so shorter waits are normal.
_LOCK_SECONDS = 1
_LONG_SECONDS = 60
_MANY_IDLE, _IDLE_SHARE = 50, 0.4
_NEARLY_FULL = 0.8


def check(database: Database) -> Iterator[Finding]:
    """Runs the checks on sessions, and reports the sessions whose state our role may not see."""
    sessions = database.sessions
    if isinstance(sessions, Unread):
        yield unchecked("locks and connections", sessions.cause, "Try again.")
        return
    local = [session for session in sessions if session.in_this_database]
    yield from _check_lock_waits(local)
    yield from _check_long_sessions(local)
    if isinstance(database.server, Server):
        yield from _check_connections(sessions, database.server.max_connections)
    if hidden := [session for session in local if session.state is None]:
        what = f"what {pluralise(len(hidden), 'connection')} of other users are doing"
        yield unchecked(
            what, "PostgreSQL hides that from this user", "GRANT pg_monitor TO the user in the URL."
        )


def _check_lock_waits(sessions: list[Session]) -> Iterator[Finding]:
    """Reports the sessions that wait for locks, grouped by the session that ultimately blocks them."""
    by_pid = {session.pid: session for session in sessions}
    by_blocker = defaultdict(list)
    for session in sessions:
        if session.blocked_by and (session.seconds is None or session.seconds >= _LOCK_SECONDS):
            by_blocker[_root_blocker(session, by_pid)].append(session)
    for pid, waiting in by_blocker.items():
        tables = format_names(f"table {waiter.table}" if waiter.table else "a row" for waiter in waiting)
        longest = max(waiter.seconds or 0 for waiter in waiting)
        waited = f"waited {format_duration(longest)}" if longest else "waited"
        blocker = _describe(by_pid[pid]) if pid in by_pid else f"process {pid}"
        message = f"{pluralise(len(waiting), 'session')} {waited} for a lock on {tables}, behind {blocker}."
        fix = f"Find out what process {pid} is. If it is stuck, end it: SELECT pg_terminate_backend({pid})."
        yield Finding("db_lock_wait", Severity.WARNING, message, fix, {"pid": pid, "waiting": len(waiting)})


def _root_blocker(session: Session, by_pid: dict[int, Session]) -> int:
    """Returns the pid at the head of a chain of lock waits. The walk is bounded, in case of a deadlock."""
    pid = session.blocked_by[0]
    for _ in by_pid:
        if pid not in by_pid or not by_pid[pid].blocked_by:
            break
        pid = by_pid[pid].blocked_by[0]
    return pid


def _check_long_sessions(sessions: list[Session]) -> Iterator[Finding]:
    """Reports idle transactions and queries that have lasted a long time."""
    old = [
        session for session in sessions if (session.seconds or 0) >= _LONG_SECONDS and not session.blocked_by
    ]
    if idle := [session for session in old if (session.state or "").startswith("idle in transaction")]:
        message = (
            f"An open transaction keeps its locks and stops vacuuming: {format_names(map(_describe, idle))}."
        )
        fix = "End it, and set idle_in_transaction_session_timeout in PostgreSQL."
        yield Finding(
            "db_idle_transaction", Severity.WARNING, message, fix, {"pids": [session.pid for session in idle]}
        )
    if active := [session for session in old if session.state == "active"]:
        message = f"A long query competes with the scheduler: {format_names(map(_describe, active))}."
        fix = "If it is a report or a dashboard, give that a read replica. Airflow itself cannot use one."
        yield Finding(
            "db_long_query", Severity.ADVICE, message, fix, {"pids": [session.pid for session in active]}
        )


def _check_connections(sessions: list[Session], max_connections: int) -> Iterator[Finding]:
    """Reports a server that is close to `max_connections`, or that has many idle connections."""
    idle = sum(session.state == "idle" for session in sessions)
    message = f"{len(sessions)} of the server's {max_connections} connections are taken, and {idle} are idle."
    fix = "Put PgBouncer in front, in transaction mode, or lower [database] sql_alchemy_pool_size."
    details = {"connections": len(sessions), "idle": idle, "max_connections": max_connections}
    if len(sessions) >= _NEARLY_FULL * max_connections:
        yield Finding("db_connections", Severity.WARNING, message, fix, details)
    elif idle >= min(_MANY_IDLE, _IDLE_SHARE * max_connections):
        yield Finding("db_idle_connections", Severity.ADVICE, message, fix, details)


def _describe(session: Session) -> str:
    doing = f", {session.state} for {format_duration(max(session.seconds or 0, 0))}" if session.state else ""
    return f"process {session.pid} (user {session.user}{doing})"

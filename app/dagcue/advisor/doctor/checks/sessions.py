"""Who is connected to Airflow's PostgreSQL, and who is in whose way."""

from collections import defaultdict
from collections.abc import Iterator

from dagcue.advisor.doctor.postgres import Database, Server, Session
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.wording import some, span, unchecked
from dagcue.advisor.findings import Finding, Severity
from dagcue.core.text import pluralise

# Schedulers take turns at row locks all day, for milliseconds.
_LOCK_SECONDS = 1
_LONG_SECONDS = 60
_MANY_IDLE, _IDLE_SHARE = 50, 0.4
_NEARLY_FULL = 0.8


def check(database: Database) -> Iterator[Finding]:
    sessions = database.sessions
    if isinstance(sessions, Unread):
        yield unchecked("locks and connections", sessions.cause, "Try again.")
        return
    here = [session for session in sessions if session.here]
    yield from _lock_waits(here)
    yield from _lingering(here)
    if isinstance(database.server, Server):
        yield from _connections(sessions, database.server.max_connections)
    if hidden := [session for session in here if session.state is None]:
        what = f"what {pluralise(len(hidden), 'connection')} of other users are doing"
        yield unchecked(
            what, "PostgreSQL hides that from this user", "GRANT pg_monitor TO the user in the URL."
        )


def _lock_waits(sessions: list[Session]) -> Iterator[Finding]:
    by_pid = {session.pid: session for session in sessions}
    behind = defaultdict(list)
    for session in sessions:
        if session.blocked_by and (session.seconds is None or session.seconds >= _LOCK_SECONDS):
            behind[_head(session, by_pid)].append(session)
    for pid, waiting in behind.items():
        tables = some(f"table {it.table}" if it.table else "a row" for it in waiting)
        longest = max(it.seconds or 0 for it in waiting)
        message = (
            f"{pluralise(len(waiting), 'session')} waited {f'{span(longest)} ' * bool(longest)}for a lock on "
            f"{tables}, behind {_who(by_pid[pid]) if pid in by_pid else f'process {pid}'}."
        )
        fix = f"Find out what process {pid} is. If it is stuck, end it: SELECT pg_terminate_backend({pid})."
        yield Finding("db_lock_wait", Severity.WARNING, message, fix, {"pid": pid, "waiting": len(waiting)})


def _head(session: Session, by_pid: dict[int, Session]) -> int:
    """The one at the front of the line. A deadlock has none, so the walk is bounded."""
    pid = session.blocked_by[0]
    for _ in by_pid:
        if pid not in by_pid or not by_pid[pid].blocked_by:
            break
        pid = by_pid[pid].blocked_by[0]
    return pid


def _lingering(sessions: list[Session]) -> Iterator[Finding]:
    old = [it for it in sessions if (it.seconds or 0) >= _LONG_SECONDS and not it.blocked_by]
    if idle := [it for it in old if (it.state or "").startswith("idle in transaction")]:
        message = f"An open transaction keeps its locks and stops vacuuming: {some(map(_who, idle))}."
        fix = "End it, and set idle_in_transaction_session_timeout in PostgreSQL."
        yield Finding(
            "db_idle_transaction", Severity.WARNING, message, fix, {"pids": [it.pid for it in idle]}
        )
    if active := [it for it in old if it.state == "active"]:
        message = f"A long query competes with the scheduler: {some(map(_who, active))}."
        fix = "If it is a report or a dashboard, give that a read replica. Airflow itself cannot use one."
        yield Finding("db_long_query", Severity.ADVICE, message, fix, {"pids": [it.pid for it in active]})


def _connections(sessions: list[Session], most: int) -> Iterator[Finding]:
    idle = sum(session.state == "idle" for session in sessions)
    message = f"{len(sessions)} of the server's {most} connections are taken, and {idle} are idle."
    fix = "Put PgBouncer in front, in transaction mode, or lower [database] sql_alchemy_pool_size."
    details = {"connections": len(sessions), "idle": idle, "max_connections": most}
    if len(sessions) >= _NEARLY_FULL * most:
        yield Finding("db_connections", Severity.WARNING, message, fix, details)
    elif idle >= min(_MANY_IDLE, _IDLE_SHARE * most):
        yield Finding("db_idle_connections", Severity.ADVICE, message, fix, details)


def _who(session: Session) -> str:
    doing = f", {session.state} for {span(max(session.seconds or 0, 0))}" if session.state else ""
    return f"process {session.pid} (user {session.user}{doing})"

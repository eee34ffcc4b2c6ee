"""When the database cannot take a write, a request gets a 503 and never a false 200."""

import sqlalchemy as sa

from dagcue.config.settings import Settings
from sandbox.postgres import Postgres
from tests.support.api import ADMIN_TOKEN
from tests.support.service import Dagcue, on_sqlite
from tests.support.waiting import eventually

A = {"name": "a", "type": "event", "event": "a"}


@on_sqlite
def test_a_full_disk_refuses_events_and_loses_none_that_were_acknowledged(dagcue):
    def limit(connection, *_):
        # Past this limit, SQLite fails as it does on a full disk. The limit cannot go below the current size.
        connection.execute(f"PRAGMA max_page_count = {pages}")

    pages = 1
    sa.event.listen(dagcue.rt.db.engine, "checkout", limit)
    replies = [
        dagcue.send("POST", "/v1/events", {"type": "a", "id": n, "data": "x" * 900}) for n in range(20)
    ]
    assert {reply.status for reply in replies} == {200, 503}
    assert replies[-1].headers["Retry-After"] == "5"
    assert (
        dagcue.send("PUT", "/v1/rules/r", {"description": "x" * 4000, "launch": {"dag": "etl"}}).status == 503
    )
    pages = 1_000_000
    stored = [each["id"] for each in dagcue.get("/v1/events")["items"]]
    assert stored[::-1] == [str(n) for n, reply in enumerate(replies) if reply.status == 200]
    assert dagcue.emit("a", id="19")["duplicate"] is False


def test_with_postgresql_away_requests_get_a_503_and_afterwards_all_goes_on(postgres, fake_airflow):
    fake_airflow.add_dag("etl")
    with Postgres() as server:
        url = server.create_database()
        dagcue = Dagcue(
            Settings(url, admin_token=ADMIN_TOKEN, airflow={"default": fake_airflow.settings()})
        ).run()
        try:
            dagcue.save(conditions=[A])
            server.halt()
            assert dagcue.send("POST", "/v1/events", {"type": "a", "id": "x"}).status == 503
            assert [dagcue.send("GET", path).status for path in ("/healthz", "/readyz", "/v1/rules")] == [
                200,
                503,
                503,
            ]
            server.start()
            assert dagcue.emit("a", "2026-01-01", id="x")["duplicate"] is False
            eventually(lambda: dagcue.standing() == "launched/run_queued", timeout=60)
        finally:
            dagcue.close()

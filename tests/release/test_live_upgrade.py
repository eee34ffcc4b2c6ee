"""A new version starts beside an old one that is under load, and no event is lost and no run is doubled."""

import shutil
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress

import pytest
import urllib3

from benchmarks.speed import release
from dagcue.store.migrate import head
from sandbox.replica import Replica, airflow_table
from sandbox.tether import SandboxError
from tests.support.paths import ROOT
from tests.support.pgbouncer import pgbouncer
from tests.support.waiting import eventually

pytestmark = pytest.mark.heavy

MOST_EVENTS = 3000
RULE = {
    "partition": {"grain": "key"},
    "conditions": [{"name": "a", "type": "event", "event": "a"}],
    "launch": {"dag": "etl"},
}
NEXT_MIGRATION = """
from alembic import op

revision, down_revision = "9000", "{head}"


def upgrade():
    for table in ("rules", "events", "decisions"):
        op.execute(f"ALTER TABLE {{table}} ADD COLUMN later TEXT")
"""


@pytest.fixture(scope="module")
def released():
    """The environment that runs the release's own code."""
    return {"PYTHONPATH": str(release.export())}


@pytest.fixture(scope="module")
def next_version(tmp_path_factory):
    """The environment that runs this code with one more migration."""
    folder = tmp_path_factory.mktemp("next")
    shutil.copytree(ROOT / "app/dagcue", folder / "dagcue")
    shutil.copytree(ROOT / "migrations", folder / "dagcue/migrations")
    (folder / "dagcue/migrations/versions/9000_later.py").write_text(NEXT_MIGRATION.format(head=head()))
    return {"PYTHONPATH": str(folder)}


@pytest.fixture(params=["sqlite", "postgresql", "pgbouncer"])
def database_settings(request, tmp_path):
    if request.param == "sqlite":
        yield f'database = "sqlite:///{tmp_path}/dagcue.db"'
    elif request.param == "postgresql":
        yield f'database = "{request.getfixturevalue("postgres").create_database()}"'
    else:
        with pgbouncer(request.getfixturevalue("postgres").create_database()) as url:
            yield f'database = "{url}"\npgbouncer = true'


@pytest.fixture
def start(tmp_path, database_settings, fake_airflow):
    """Starts a replica with that environment, and kills it when the test ends."""
    fake_airflow.add_dag("etl")
    fake_airflow.auto_finish = True
    airflow = airflow_table(fake_airflow.settings(), max_per_second=1000, max_queued=10_000, poll="1s")
    (tmp_path / "dagcue.toml").write_text(f'{database_settings}\nlease = "3s"\n{airflow}')
    with ExitStack() as stack:

        def start_replica(env, *command):
            replica = Replica(tmp_path, command or ("serve",), env=env)
            stack.callback(replica.kill)
            return replica.start()

        yield start_replica


class Sender:
    """Posts events to the replicas in turn, and tries the next after any answer but a 200."""

    def __init__(self, replicas):
        self.replicas, self.acknowledged, self.statuses = replicas, [], Counter()
        self._stop = threading.Event()

    @contextmanager
    def sending(self):
        thread = threading.Thread(target=self._send)
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            thread.join()

    def wait_for(self, more):
        target = len(self.acknowledged) + more
        eventually(lambda: len(self.acknowledged) >= target, 60)

    def _send(self):
        while not self._stop.wait(0.03) and len(self.acknowledged) < MOST_EVENTS:
            key = f"k{len(self.acknowledged)}"
            replica = self.replicas[self.statuses.total() % len(self.replicas)]
            status = 0
            with suppress(urllib3.exceptions.HTTPError):
                status, _ = replica.request("POST", "/v1/events", {"type": "a", "partition": key})
            self.statuses[status] += 1
            if status == 200:
                self.acknowledged.append(key)


def succeeded(replica):
    found, cursor = [], ""
    while cursor is not None:
        page = replica.api("GET", f"/v1/decisions?state=succeeded&limit=1000&cursor={cursor}")
        found, cursor = found + [each["partition"] for each in page["items"]], page["next"]
    return sorted(found)


def upgrade_under_load(start, airflow, old_env, new_env):
    """Upgrades two busy replicas, of which one has no worker, and counts the runs. Returns the old two."""
    old = [start(old_env), start(old_env, "serve", "--no-worker")]
    old[0].api("PUT", "/v1/rules/r", RULE)
    posted = Counter()
    airflow.on_trigger = lambda _, body: posted.update([body["dag_run_id"]])
    sender = Sender(list(old))
    with sender.sending():
        sender.wait_for(20)
        in_flight = airflow.inject("hang_after", "POST", "/dagRuns$")
        assert in_flight.reached.wait(30)
        new = start(new_env)
        in_flight.release()
        sender.replicas.append(new)
        sender.wait_for(30)

    expected = sorted(sender.acknowledged)
    eventually(lambda: succeeded(new) == expected, 90)
    assert posted == airflow_runs(airflow) == {f"dagcue__r__{key}__1": 1 for key in expected}
    assert sender.statuses.keys() == {200, 503}
    for replica in old:
        assert replica.request("POST", "/v1/events", {"type": "a", "partition": "late"})[0] == 503
        assert replica.request("PUT", "/v1/rules/other", RULE)[0] == 503
        assert replica.request("GET", "/healthz")[0] == 200
    for replica in [*old, new]:
        assert "deadlock" not in replica.log.read_text()
    assert '"level": "error"' not in new.log.read_text()

    # With the new replica gone, work that is due stays so, although an old worker is running.
    new.stop()
    api_only = start(new_env, "serve", "--no-worker")
    api_only.api("POST", "/v1/events", {"type": "a", "partition": "unrouted"})
    assert [replica.stop() for replica in old] == [0, 0]
    assert succeeded(api_only) == expected
    assert posted.total() == len(expected)
    with pytest.raises(SandboxError, match="which a newer dagcue wrote"):
        start(old_env)
    return old


def airflow_runs(airflow):
    return Counter(run_id for _, run_id in airflow.created.elements())


def test_the_release_is_fenced_out_when_this_version_starts_beside_it(start, fake_airflow, released):
    for replica in upgrade_under_load(start, fake_airflow, released, {}):
        assert "stop this process" in replica.log.read_text().lower().replace("_", " ")


def test_this_version_stands_down_when_the_next_starts_beside_it(start, fake_airflow, next_version):
    for replica in upgrade_under_load(start, fake_airflow, {}, next_version):
        logged = replica.log.read_text()
        assert logged.count("schema_is_newer") == 1
        assert '"level": "error"' not in logged

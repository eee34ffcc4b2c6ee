"""A folder of DAGs is imported, compared in shadow and switched over, by the steps of docs/migrating.md.

The DAGs run each minute, so both the shadow and the switch meet real ticks.
"""

import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from sandbox.airflow import RealAirflow
from sandbox.airflow_install import DEFAULT_VERSION
from sandbox.replica import Replica, airflow_table
from tests.support.waiting import eventually

# A busy machine starts Airflow late, and then needs minutes to catch up on the ticks.
pytestmark = [pytest.mark.airflow, pytest.mark.heavy, pytest.mark.timeout(1800)]

MINUTE = timedelta(minutes=1)
CONFIG = {
    # Airflow 3 is slow to answer its first task, which on a busy machine would fail before it starts.
    "workers.execution_api_timeout": "120",
    # Each sensor holds a slot, and no task may start before its connection exists.
    "core.parallelism": "8",
    "core.dags_are_paused_at_creation": "True",
}
SETTINGS = """\
from datetime import datetime

HOME = {home!r}
EVERY_MINUTE = "* * * * *"
START = datetime.fromisoformat({start!r})
"""
FILES = {
    ".airflowignore": "company\n",
    "company/__init__.py": "",
    "company/tasks.py": """\
try:
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.providers.standard.sensors.filesystem import FileSensor
except ImportError:
    from airflow.operators.bash import BashOperator
    from airflow.sensors.filesystem import FileSensor

from company.settings import HOME


class FeedSensor(FileSensor):
    def __init__(self, *, feed, **kwargs):
        path = f"{HOME}/{feed}/" + "{{ ts_nodash }}.ok"
        super().__init__(filepath=path, poke_interval=2, timeout=900, **kwargs)


def work(name):
    return BashOperator(task_id=name, bash_command="echo {{ ts }} >> " + f"{HOME}/{name}.log")
""",
    "company/factory.py": """\
from airflow import DAG

from company.settings import EVERY_MINUTE, START
from company.tasks import FeedSensor, work


def loader(feed, moved):
    schedule = None if moved else EVERY_MINUTE
    with DAG(f"load_{feed}", schedule=schedule, start_date=START, catchup=True) as dag:
        load = work(feed)
        if not moved:
            FeedSensor(feed=feed, task_id="wait") >> load
    return dag
""",
    "load_orders.py": """\
# Airflow finds these DAGs through the module's globals.
from company.factory import loader

MOVED = []
for feed in ("orders", "refunds", "returns"):
    globals()[feed] = loader(feed, feed in MOVED)
""",
    "convert.py": """\
from airflow import DAG

from company.settings import EVERY_MINUTE, START
from company.tasks import FeedSensor, work

with DAG("convert", schedule=EVERY_MINUTE, start_date=START, catchup=True):
    rates = FeedSensor(feed="rates", task_id="wait_for_rates")
    [work("extract"), rates] >> work("convert")
""",
}
FEEDS = ("orders", "refunds", "returns", "rates")
WORK = ("orders", "refunds", "returns", "extract", "convert")
# The DAG of each launching rule.
DAGS = {name.replace("_", "-"): name for name in ("convert", "load_orders", "load_refunds", "load_returns")}
GATE = "convert-wait-for-rates"


def until(condition):
    # Quicker polling would slow the Airflow that it waits for.
    return eventually(condition, timeout=600, longest_pause=1)


def last_tick():
    return datetime.now(UTC).replace(second=0, microsecond=0)


def key(tick):
    return f"{tick:%Y-%m-%dT%H:%M:%SZ}"


def replaced(text, old, new):
    assert old in text
    return text.replace(old, new)


class Estate:
    """The DAG folder, the feeds that it waits for, and the person who moves it."""

    def __init__(self, airflow, home):
        self.airflow, self.home, self.dagcue = airflow, home, Replica(home)
        # Airflow 2 dates a run by the tick before its own.
        self.lag = MINUTE if airflow.major == 2 else timedelta()
        self.first_tick = last_tick() + MINUTE
        settings = SETTINGS.format(home=str(home), start=(self.first_tick - self.lag).isoformat())
        for name, text in (FILES | {"company/settings.py": settings}).items():
            (airflow.dag_folder / name).parent.mkdir(parents=True, exist_ok=True)
            (airflow.dag_folder / name).write_text(text)
        for feed in FEEDS:
            (home / feed).mkdir()

    def command(self, *words, exits=0):
        env = {name: value for name, value in os.environ.items() if not name.startswith("DAGCUE_")}
        env |= {"DAGCUE_URL": self.dagcue.url, "DAGCUE_TOKEN": self.dagcue.token}
        argv = [sys.executable, "-m", "dagcue", *map(str, words)]
        ran = subprocess.run(argv, cwd=self.home, env=env, capture_output=True, text=True, check=False)
        assert ran.returncode == exits, ran.stdout + ran.stderr
        return ran.stdout

    def go_live(self, *rules):
        files = [self.home / "rules" / f"{rule}.yaml" for rule in rules]
        for file in files:
            file.write_text(replaced(file.read_text(), "shadow: true\n", ""))
        self.command("apply", *files)

    def dates(self, tick):
        """Returns the logical dates of the ticks up to that one."""
        return [
            self.first_tick + n * MINUTE - self.lag for n in range((tick - self.first_tick) // MINUTE + 1)
        ]

    def land(self, tick):
        for feed in FEEDS:
            for date in self.dates(tick):
                (self.home / feed / f"{date:%Y%m%dT%H%M%S}.ok").touch()

    def done(self, task, tick):
        """Returns the logical date of each time that the task did its work, for the ticks up to that one."""
        log = self.home / f"{task}.log"
        dates = map(datetime.fromisoformat, log.read_text().split() if log.exists() else ())
        return sorted(date for date in dates if date < tick - self.lag + MINUTE)

    def run(self, dag, tick):
        runs = {datetime.fromisoformat(each["logical_date"]): each for each in self.airflow.runs(dag)}
        return runs.get(tick - self.lag)

    def rates_sensor(self, tick):
        run = self.run("convert", tick)
        assert run
        path = f"/dags/convert/dagRuns/{run['dag_run_id'].replace('+', '%2B')}/taskInstances/wait_for_rates"
        return self.airflow.api("GET", path)

    def standing(self, rule, tick):
        found = self.dagcue.api("GET", f"/v1/decisions?rule={rule}&partition={key(tick)}")["items"]
        return found and (found[0]["state"], found[0]["reason"]["code"])

    def has_finished(self, tick):
        """Says whether every DAG has a successful run for each tick up to that one, and no other run."""
        runs = [(datetime.fromisoformat(each["logical_date"]), each) for each in self.airflow.runs()]
        found = [(run["dag_id"], at, run["state"]) for at, run in runs if at < tick - self.lag + MINUTE]
        assert sorted(found) == [(dag, date, "success") for dag in DAGS.values() for date in self.dates(tick)]
        return True

    def rests(self):
        """Lands what is due, and says whether all of it has run."""
        self.land(tick := last_tick())
        return self.has_finished(tick)


@pytest.fixture
def estate(postgres, tmp_path, tmp_path_factory):
    version = os.environ.get("DAGCUE_TEST_AIRFLOW") or DEFAULT_VERSION
    # The estate writes its own DAGs, since import reads them before Airflow starts.
    no_dags, database_url = tmp_path_factory.mktemp("empty"), postgres.create_database()
    airflow = RealAirflow(version, dags=no_dags, database_url=database_url, config=CONFIG, triggerer=True)
    estate = Estate(airflow, tmp_path)
    yield estate
    estate.dagcue.stop()
    airflow.stop()


def draft_and_shadow(estate):
    """Returns what import printed, and a tick that falls in shadow."""
    printed = estate.command("import", estate.airflow.dag_folder, "--airflow-version", estate.airflow.major)
    assert "Sensors: 4 found, 3 translated into rules, 1 into gates, 0 left." in printed
    sources = [block for block in printed.split("\n\n") if "[sources." in block]
    (estate.home / "dagcue.toml").write_text("\n".join([airflow_table(estate.airflow.settings()), *sources]))
    estate.dagcue.start()

    draft = (estate.home / "rules" / "load-orders.yaml").read_text()
    for old, new in (("name: load-orders", "name: mistaken"), (".ok", ".done"), ("'15m'", "'2s'")):
        draft = replaced(draft, old, new)
    (estate.home / "mistaken.yaml").write_text(draft)
    estate.command("apply", "rules", "mistaken.yaml")
    return printed, last_tick() + MINUTE


def import_errors(airflow):
    return airflow.api("GET", "/importErrors")["import_errors"]


def start_airflow(estate):
    """Starts it while the first tick comes. It catches up on any that it has missed."""
    airflow = estate.airflow.start()
    rights = ("--role", "viewer", "--event", "gate.*.open")
    token = estate.command("token", "create", "airflow", *rights).strip()
    dagcue = {"connection_id": "dagcue_default", "conn_type": "dagcue", "host": estate.dagcue.url}
    airflow.api("POST", "/connections", dagcue | {"password": token})
    airflow.api("POST", "/connections", {"connection_id": "fs_default", "conn_type": "fs"})
    until(lambda: airflow.api("GET", "/dags")["total_entries"] == len(DAGS) or import_errors(airflow))
    assert import_errors(airflow) == []
    for dag in DAGS.values():
        airflow.unpause(dag)


def deploy(estate, printed):
    """Edits the DAGs as the findings say, apart from load_returns."""
    factory = estate.airflow.dag_folder / "company" / "factory.py"
    assert printed.count(f"set schedule=None, and remove wait (line 12 of {factory})") == 3
    import_line, sensor = (line.strip() for line in printed.splitlines() if "DagcueSensor" in line)
    convert = replaced(FILES["convert.py"], 'FeedSensor(feed="rates", task_id="wait_for_rates")', sensor)
    convert = replaced(convert, "schedule=EVERY_MINUTE", "schedule=None")
    estate.airflow.add_dag_file("convert", f"{import_line}\n{convert}")
    loaders = replaced(FILES["load_orders.py"], "MOVED = []", "MOVED = ['orders', 'refunds']")
    estate.airflow.add_dag_file("load_orders", loaders)


def test_an_imported_folder_is_compared_and_switched_over_and_each_date_runs_once(estate):
    printed, shadowed = draft_and_shadow(estate)
    start_airflow(estate)
    until(lambda: last_tick() >= shadowed and estate.rests())
    for rule in (*DAGS, GATE):
        until(lambda rule=rule: estate.command("compare", rule))
    assert "The rule timed out, but the DAG went ahead." in estate.command("compare", "mistaken", exits=1)

    # The gate goes live before the deployment, and the launching rules after it.
    estate.go_live(GATE)
    until(lambda: estate.rests() and datetime.now(UTC).second < 45)
    deploy(estate, printed)
    estate.go_live("convert", "load-orders", "load-returns")
    tick = last_tick() + MINUTE
    for rule in ("convert", "load-orders"):
        # On a busy machine, a tick can fall between the two edits of these as well.
        if not estate.run(DAGS[rule], tick - MINUTE) and estate.standing(rule, tick - MINUTE)[1] == "shadow":
            estate.command("retry", rule, key(tick - MINUTE))

    # A sensor that is cleared finds the decision that its gate made in shadow, and must not skip.
    cleared = {"dag_run_id": estate.run("convert", shadowed)["dag_run_id"], "task_ids": ["wait_for_rates"]}
    options = {"dry_run": False, "only_failed": False, "reset_dag_runs": True}
    estate.airflow.api("POST", "/dags/convert/clearTaskInstances", cleared | options)
    until(lambda: estate.rates_sensor(shadowed)["state"] in ("success", "skipped"))
    assert estate.rates_sensor(shadowed)["state"] == "success"
    assert estate.standing(GATE, shadowed) == ("succeeded", "conditions_met")

    # No feed has landed for the next tick. Only the task that waited for nothing does its work.
    until(lambda: estate.rates_sensor(tick)["state"] == "deferred")
    until(lambda: tick - estate.lag in estate.done("extract", tick))
    assert [task for task in WORK if tick - estate.lag in estate.done(task, tick)] == ["extract"]
    assert estate.standing("load-orders", tick)[0] == "waiting"
    assert estate.run("load_orders", tick) is None
    until(lambda: estate.run("load_returns", tick))
    estate.land(tick)

    # That tick fell between the two edits of load_refunds. The retry also takes the dates that have run.
    until(lambda: estate.standing("load-refunds", tick) == ("skipped", "shadow"))
    estate.go_live("load-refunds")
    estate.command("retry", "--rule", "load-refunds", "--reason", "shadow", "--yes")

    def has_ended():
        succeeded, taken = ("succeeded", "run_succeeded"), ("failed", "logical_date_taken")
        assert [estate.standing(rule, tick) for rule in DAGS] == [succeeded, succeeded, succeeded, taken]
        assert estate.standing("load-refunds", shadowed) == taken
        return estate.has_finished(tick)

    until(has_ended)
    assert {task: estate.done(task, tick) for task in WORK} == dict.fromkeys(WORK, estate.dates(tick))

"""Every open decision has a due time or something that will wake it, whatever people do."""

import random
from collections import defaultdict

import pytest
import sqlalchemy as sa
from structlog.testing import capture_logs

from dagcue.core.access import Team
from dagcue.services.decisions.wake_stranded import wake_stranded
from dagcue.store import stranded
from dagcue.store.decision_rows import decisions
from tests.support.api import standing

TEAMS = [Team(name, dags=("*",), events=("*",), upstreams=("*",), max_running=2) for name in ("sales", "ops")]
RULES = ("a", "b", "c")
DAGS = ("etl", "narrow")
DAYS = [f"2027-02-{day:02}" for day in range(1, 29)]
LAUNCHES = [
    {},
    {"max_running": 1},
    {"order": "sequential"},
    {"order": "sequential", "max_running": 1, "priority": 3},
    {"max_running": 1, "when_busy": "latest"},
    {"not_while": ["narrow"], "retries": 1, "retry_delay": "5s"},
]
STEPS = 60


class Users:
    """People and an Airflow that act at random. A request that is refused is an action like any other."""

    def __init__(self, dagcue, airflow, seed):
        self.dagcue, self.airflow, self.random = dagcue, airflow, random.Random(seed)
        self.pick = self.random.choice

    def act(self):
        actions = {
            self.send_events: 8,
            self.finish_run: 5,
            self.pass_time: 3,
            self.save: 3,
            self.move: 3,
            self.cancel_or_retry: 3,
            self.pause_or_resume: 2,
            self.open: 1,
            self.delete: 1,
            self.hold_or_release: 1,
            self.pause_or_unpause_dag: 1,
            self.backfill: 1,
        }
        [action] = self.random.choices(list(actions), list(actions.values()))
        action()
        return action.__name__

    def save(self, name=None):
        """Creates, edits or re-creates a rule."""
        name = name or self.pick(RULES)
        conditions = [{"name": "load", "type": "event", "event": name}]
        if name == "c" and self.random.random() < 0.5:
            conditions = [{"name": "up", "type": "rule", "rule": "a"}]
        rule = {
            "team": self.pick(TEAMS).name,
            "conditions": conditions,
            "wait": {"timeout": "1h"},
            "launch": {"dag": self.pick(DAGS), **self.pick(LAUNCHES)},
        }
        return self.dagcue.send("PUT", f"/v1/rules/{name}", rule)

    def move(self):
        self.dagcue.send("PATCH", f"/v1/rules/{self.pick(RULES)}", {"team": self.pick(TEAMS).name})

    def pause_or_resume(self):
        self.dagcue.send("POST", f"/v1/rules/{self.pick(RULES)}/{self.pick(['pause', 'resume', 'resume'])}")

    def delete(self):
        self.dagcue.send("DELETE", f"/v1/rules/{self.pick(RULES)}")

    def send_events(self):
        rule = self.pick(RULES)
        self.dagcue.post(
            "/v1/events", [{"type": rule, "partition": day} for day in self.random.sample(DAYS, 4)]
        )

    def open(self):
        self.dagcue.send("POST", f"/v1/rules/{self.pick(RULES)}/decisions", {"partition": self.pick(DAYS)})

    def cancel_or_retry(self):
        verb, states = self.pick([("cancel", "ready,launched"), ("retry", "failed,cancelled")])
        if found := self.listed(states, limit=8):
            self.dagcue.act(self.pick(found), verb)

    def hold_or_release(self):
        self.dagcue.post(f"/v1/airflow/default/{self.pick(['hold', 'release', 'release'])}")

    def pause_or_unpause_dag(self):
        self.pick([self.airflow.pause, self.airflow.unpause, self.airflow.unpause])(self.pick(DAGS))

    def backfill(self):
        first = self.random.randrange(len(DAYS) - 3)
        backfill = {"rule": self.pick(RULES), "from": DAYS[first], "to": DAYS[first + 3], "max_running": 1}
        self.dagcue.send("POST", "/v1/backfills", backfill)

    def finish_run(self):
        if runs := self.unfinished_runs():
            self.airflow.set_state(*self.pick(runs), self.pick(["success", "success", "failed", "running"]))
        self.dagcue.clock.advance("2s")

    def pass_time(self):
        self.dagcue.clock.advance(self.pick(["1s", "6s", "40s"]))

    def unfinished_runs(self):
        unfinished = (run for run in self.airflow.runs() if run["state"] in ("queued", "running"))
        return sorted((run["dag_id"], run["dag_run_id"]) for run in unfinished)

    def listed(self, states, limit=1000):
        return self.dagcue.get("/v1/decisions", state=states, limit=limit)["items"]

    def lift_every_obstacle(self):
        self.dagcue.post("/v1/airflow/default/release")
        for rule in RULES:
            self.dagcue.send("POST", f"/v1/rules/{rule}/resume")
        for dag in DAGS:
            self.airflow.unpause(dag)
        for run in self.unfinished_runs():
            self.airflow.set_state(*run, "success")
        self.airflow.auto_finish = True


def breaches(dagcue):
    with dagcue.rt.db.read() as tx:
        return [*stranded.headless_queues(tx), *stranded.sleepers(tx, 100)]


def rows(dagcue, *states):
    with dagcue.rt.db.read() as tx:
        return tx.execute(sa.select(decisions).where(decisions.c.state.in_(states), decisions.c.latest)).all()


def assert_invariant(dagcue, done):
    """Asserts it by the sweep's own queries, and again from the rows, in case those are wrong."""
    assert breaches(dagcue) == [], done
    has_due_time = defaultdict(bool)
    for row in rows(dagcue, "ready"):
        has_due_time[row.barrier or row.id, row.team] |= bool(row.due_at) or row.reason == "rule_paused"
    assert all(has_due_time.values()), done


@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_actions_strands_a_decision(start, airflow, seed):
    airflow.add_dag("narrow", max_active_runs=1)
    dagcue = start({"max_queued": 3}, teams=TEAMS)
    users, done = Users(dagcue, airflow, seed), []
    for name in RULES:
        users.save(name).ok()
    for _ in range(STEPS):
        done.append(users.act())
        # Some actions come before the worker has dealt with the last.
        if users.random.random() < 0.8:
            assert_invariant(dagcue.settle(), done)

    users.lift_every_obstacle()
    for _ in range(200):
        assert_invariant(dagcue.jump("1h"), done)
        if not rows(dagcue, "waiting", "ready", "launched"):
            break
        # Under `order: sequential`, a failure holds later partitions until someone deals with it.
        for row in rows(dagcue, "failed", "expired"):
            if dagcue.act({"id": row.id}, "retry").status == 201:
                dagcue.act(dagcue.decision(row.partition, row.rule), "cancel")
    assert users.listed("waiting,ready,launched") == [], done
    assert set(airflow.created.values()) <= {1}


def test_the_sweep_repairs_a_breach_and_reports_it(start, airflow):
    dagcue = start({"max_queued": 1}, teams=TEAMS)
    for team in TEAMS:
        dagcue.save(team.name, team=team.name)
        for day in DAYS[:3]:
            dagcue.open(day, team.name)
    for name in ("waits", "paused"):
        dagcue.save(name, team="ops", conditions=[{"name": "load", "type": "event", "event": "in"}])
        dagcue.open(DAYS[0], name)
    dagcue.post("/v1/rules/paused/pause")
    assert breaches(dagcue.settle()) == []
    with dagcue.rt.db.write() as tx:
        tx.execute(decisions.update().where(decisions.c.team == "ops").values(due_at=None))

    with capture_logs() as logged:
        wake_stranded(dagcue.rt)
    assert [(each["log_level"], each["barriers"], each["ids"]) for each in logged] == [
        ("warning", ["queued:default"], [dagcue.decision(rule="waits")["id"]])
    ]
    assert "dagcue_stranded_total 2" in dagcue.send("GET", "/metrics").text
    airflow.auto_finish = True
    assert {standing(each) for each in dagcue.wait("20s").decisions("ops")} == {"succeeded/run_succeeded"}


def test_admission_withdraws_the_decisions_of_a_rule_that_is_marked_as_deleted(dagcue, airflow):
    dagcue.post("/v1/airflow/default/hold")
    dagcue.save()
    for day in DAYS[:5]:
        dagcue.open(day)
    dagcue.settle()
    with dagcue.rt.db.write() as tx:
        tx.execute(sa.text("UPDATE rules SET deleted_at = created_at"))
    dagcue.post("/v1/airflow/default/release")
    assert {standing(each) for each in dagcue.settle().decisions()} == {"cancelled/rule_deleted"}
    assert airflow.runs() == []


def test_each_members_stranded_queue_is_woken(dagcue, airflow):
    dagcue.save(for_each={"keys": ["tenant"], "members": ["acme", "bolt"]}, launch={"order": "sequential"})
    for day in DAYS[:2]:
        dagcue.open(day)
    dagcue.settle()
    with dagcue.rt.db.write() as tx:
        tx.execute(decisions.update().where(decisions.c.state == "ready").values(due_at=None))
        assert len(stranded.headless_queues(tx)) == 2
    wake_stranded(dagcue.rt)
    with dagcue.settle().rt.db.read() as tx:
        assert stranded.headless_queues(tx) == set()
    assert len(airflow.runs()) == 2

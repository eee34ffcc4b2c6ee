"""What dagcue tells the Airflow tasks that wait on rules, and when such a task may open a gate."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.api.company import DAY, ORDERS, ROWS
from tests.support.service import on_sqlite

TENANTS = {"keys": ["tenant"], "members": ["acme", "bolt"]}
THIN = ROWS | {"partition_column": "order_date", "min": 5}


class Task:
    """Asks as a sensor does, with the token that the manual recommends."""

    def __init__(self, dagcue, events=("gate.*.open",), role="viewer"):
        self.clock = dagcue.clock
        self.api = dagcue.member(role, name=f"airflow-{role}-{len(events)}", events=list(events))
        self.begin()

    def begin(self):
        self.clock.advance("1s")
        self.since = self.clock.now.isoformat()

    def _wait(self, rule, partition, fields):
        return {"rule": rule, "partition": partition, "since": self.since, **fields}

    def read(self, rule="g", partition=DAY, **fields):
        return self.api.post("/v1/waits", {"items": [self._wait(rule, partition, fields)]})["items"][0]

    def open(self, rule="g", partition=DAY, **fields):
        return self.api.post("/v1/waits/open", self._wait(rule, partition, fields))


@pytest.fixture
def task(dagcue):
    return Task(dagcue)


def gate(dagcue, name="g", **fields):
    dagcue.send("PUT", f"/v1/rules/{name}", {"conditions": [ORDERS], **fields}).ok()


def brief(standing):
    return standing["outcome"], standing["attempt"], standing["can_open"]


def test_tasks_open_a_gate_once_between_them_and_go_on_when_it_succeeds(dagcue, task):
    gate(dagcue)
    assert brief(task.read()) == ("waiting", None, True)
    assert dagcue.decisions("g") == []
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda _: brief(task.open()), range(3))) == {("waiting", 1, False)}
    dagcue.settle()
    assert task.read()["message"] == f"g for {DAY} is waiting (condition_unmet): {dagcue.message(DAY, 'g')}"
    [record] = dagcue.get("/v1/audit", action="decision.opened")["items"]
    assert record["actor"].startswith("airflow")
    dagcue.emit("orders.loaded", DAY)
    dagcue.settle()
    for spelling in (DAY, 20270226, "2027/02/26", f"{DAY}T23:00:00+00:00"):
        done = task.read(partition=spelling)
        assert (done["outcome"], done["partition"], done["reason"]) == ("succeeded", DAY, "conditions_met")


@on_sqlite
def test_a_gate_that_gave_up_fails_the_task_that_waited_and_opens_again_for_a_later_one(
    dagcue, task, warehouse
):
    gate(dagcue, "expiring", wait={"timeout": "1m"})
    gate(dagcue, "failing", conditions=[THIN | {"otherwise": "fail"}])
    names = ("expiring", "failing")
    for name in names:
        task.open(name)
    dagcue.wait("2m")
    assert [brief(task.open(name)) for name in names] == [("failed", 1, False)] * 2
    dagcue.emit("orders.loaded", DAY)
    warehouse.load(DAY, 5)
    dagcue.settle()
    task.begin()
    assert [brief(task.read(name, since=None)) for name in names] == [("failed", 1, False)] * 2
    assert [brief(task.open(name)) for name in names] == [("waiting", 2, False)] * 2
    dagcue.settle()
    assert [brief(task.read(name)) for name in names] == [("succeeded", 2, False)] * 2


@on_sqlite
def test_a_skip_by_a_condition_and_a_cancel_both_stand(dagcue, task):
    gate(dagcue, "thin", conditions=[THIN | {"otherwise": "skip"}])
    gate(dagcue)
    task.open("thin")
    dagcue.act(dagcue.open(DAY, "g"), "cancel").ok()
    dagcue.settle()
    task.begin()
    assert [brief(task.open("thin")), brief(task.open())] == [("skipped", 1, False), ("failed", 1, False)]


@on_sqlite
def test_a_task_leaves_a_coming_tick_to_open_the_gate_but_makes_up_for_a_missed_one(dagcue, task):
    gate(dagcue, schedule={"cron": "0 2 * * *", "catch_up": "latest"})
    early = task.open(partition="2027-03-02")
    assert brief(early) == ("waiting", None, False)
    assert "It opens at the tick at 2027-03-02T02:00:00Z." in early["message"]
    assert brief(task.open()) == ("waiting", 1, False)
    dagcue.jump("2027-03-03T03:00:00Z")
    assert dagcue.standing("2027-03-02", "g") == "skipped/missed"
    assert brief(task.open(partition="2027-03-02")) == ("waiting", 2, False)


@on_sqlite
def test_a_gate_that_has_left_shadow_decides_afresh_and_does_not_skip_the_task(dagcue, task):
    gate(dagcue, shadow=True)
    dagcue.emit("orders.loaded", DAY)
    dagcue.settle()
    assert brief(task.open()) == ("skipped", 1, False)
    gate(dagcue)
    without_right = Task(dagcue, []).open()
    assert brief(without_right) == ("waiting", 1, False)
    assert "`dagcue retry` opens another attempt." in without_right["message"]
    assert brief(task.open()) == ("waiting", 2, False)
    dagcue.settle()
    assert brief(task.read()) == ("succeeded", 2, False)


@on_sqlite
def test_no_task_opens_what_could_launch_a_dag(dagcue, airflow):
    gate(dagcue, conditions=[THIN | {"min": 0}])
    dagcue.save("after", conditions=[{"name": "gated", "type": "rule", "rule": "g"}])
    dagcue.save("nightly", schedule={"cron": "0 2 * * *"})
    task = Task(dagcue, ["*"], "editor")
    assert "another rule waits on this gate" in task.open()["message"]
    assert "`dagcue run` or a backfill opens it" in task.open("nightly")["message"]
    assert (dagcue.settle().get("/v1/decisions")["items"], airflow.runs("etl")) == ([], [])


@on_sqlite
def test_opening_needs_the_right_to_that_gate_or_the_editor_role(dagcue):
    gate(dagcue)
    for events in ((), ("gate.other.open",), ("orders.*", "airflow.*")):
        refused = Task(dagcue, events).open()
        assert brief(refused) == ("waiting", None, False)
        assert "'gate.g.open'" in refused["message"]
    assert brief(Task(dagcue, (), "editor").open()) == ("waiting", 1, False)


@on_sqlite
def test_a_task_waits_through_a_rules_retry_and_fails_with_its_last_attempt(dagcue, task, airflow):
    dagcue.save(launch={"retries": 1, "retry_delay": "5m"})
    dagcue.open(DAY)
    for attempt, outcome in ((1, "waiting"), (2, "failed")):
        run_id = dagcue.settle().decision()["run"]["run_id"]
        assert brief(task.read("r")) == ("waiting", attempt, False)
        airflow.set_state("etl", run_id, "failed")
        dagcue.wait("10s")
        task.begin()
        assert (task.read("r")["state"], brief(task.open("r"))) == ("failed", (outcome, attempt, False))
        dagcue.wait("5m")


@on_sqlite
def test_a_task_waits_on_one_member_and_opens_only_that(dagcue, task):
    gate(dagcue, for_each=TENANTS)
    assert brief(task.open(member={"tenant": "acme"})) == ("waiting", 1, False)
    assert [each["member"] for each in dagcue.settle().decisions("g")] == [{"tenant": "acme"}]
    dagcue.emit("orders.loaded", DAY, tenant="acme")
    dagcue.settle()
    assert [task.read(member=each)["outcome"] for each in ("acme", "bolt")] == ["succeeded", "waiting"]


@on_sqlite
def test_a_list_of_members_that_cannot_be_read_is_the_reason_that_a_task_is_given(dagcue, task, warehouse):
    query = "select distinct region from orders"
    gate(dagcue, for_each={"keys": ["region"], "source": "warehouse", "query": query})
    warehouse.down()
    dagcue.open(DAY, "g")
    dagcue.settle()
    held = task.open(member="east")
    assert brief(held) == ("waiting", None, False)
    assert "Its members cannot be listed" in held["message"]


@on_sqlite
def test_a_wait_that_makes_no_sense_is_refused_without_the_others(dagcue, task):
    for name, fields in (("g", {}), ("gone", {}), ("tenants", {"for_each": TENANTS})):
        gate(dagcue, name, **fields)
    dagcue.send("DELETE", "/v1/rules/gone").ok()
    cases = {
        "There is no rule 'typo'.": {"rule": "typo"},
        "There is no rule 'gone'.": {"rule": "gone"},
        "partition: '2027-02' covers more than one day": {"partition": "2027-02"},
        "member: g has no for_each": {"member": "acme"},
        "member: tenants has for_each. Say which": {"rule": "tenants"},
        "member: 'acne' is not in the list": {"rule": "tenants", "member": "acne"},
    }
    waits = [{"rule": "g", "partition": DAY} | fields for fields in (*cases.values(), {})]
    *refused, good = task.api.post("/v1/waits", {"items": waits})["items"]
    assert good["outcome"] == "waiting"
    for words, standing in zip(cases, refused, strict=True):
        assert (standing["outcome"], standing["message"][: len(words)]) == ("refused", words)


@on_sqlite
def test_another_teams_rule_reads_as_one_that_does_not_exist(company):
    wait = {"items": [{"rule": "payroll", "partition": DAY}]}
    before = company.sales.post("/v1/waits", wait)
    gate(company.finance, "payroll")
    company.finance.open(DAY, "payroll")
    assert company.sales.post("/v1/waits", wait) == before
    assert company.finance.post("/v1/waits", wait)["items"][0]["attempt"] == 1

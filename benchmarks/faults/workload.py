"""The rules and events of a trial, and the decisions that they should lead to."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

# A rule, a partition and, if the rule has members, one of them.
Key = tuple[str, ...]
Json = dict[str, Any]

# A rule of a team that comes and goes needs every one of this many events, so one that is dropped shows.
EVENTS_TO_COUNT = 3
_FIRST_HOUR = datetime(2020, 1, 1, tzinfo=UTC)
_CONF = {"rule": "{{ rule }}", "partition": "{{ partition.key }}"}
_MOST_COSTLY_RULES = 200
# A list of this many takes several transactions to open.
_MOST_TENANTS = 120


def event(kind: str, **fields: Any) -> Json:
    """Returns a condition on an event of that type."""
    return {"type": "event", "event": kind, **fields}


def key_of(decision: Mapping[str, Any]) -> Key:
    """Returns the key of a decision as the API gives it, or of the `conf` of its run."""
    return decision["rule"], decision["partition"], *(decision.get("member") or {}).values()


def _guard(source: str) -> Json:
    return {"type": "sql", "source": source, "query": "SELECT 1", "otherwise": "skip"}


@dataclass
class Workload:
    dag: str
    rules: list[Json] = field(default_factory=list)
    events: list[Json] = field(default_factory=list)
    expected: set[Key] = field(default_factory=set)
    # The rows of the warehouse's table `tenants`.
    tenants: list[str] = field(default_factory=list)
    # These are sent in order, so that lists of members open all through the trial, not only at its start.
    member_events: list[Json] = field(default_factory=list)
    # Each is the name of a queue, and an event to send to it once.
    messages: list[tuple[str, Json]] = field(default_factory=list)

    @property
    def slow_dag(self) -> str:
        return f"{self.dag}_slow"

    def add_rule(
        self, name: str, *conditions: Json, grain: str = "key", team: str = "default", **launch: Any
    ) -> None:
        self.rules.append(
            {
                "name": name,
                "team": team,
                "partition": {"grain": grain},
                "conditions": [{"name": f"c{n}", **each} for n, each in enumerate(conditions)],
                "wait": {"every": "1s"},
                "launch": {"dag": self.dag, "conf": _CONF, **launch},
            }
        )

    def add_events(self, kinds: list[str], partition: str, rules: list[str], **fields: Any) -> None:
        """Adds an event of each type for that partition, which should make each of those rules launch."""
        for n, kind in enumerate(kinds):
            self.events.append({"type": kind, "id": f"{partition}-{n}", "partition": partition, **fields})
        self.expected |= {(rule, partition) for rule in rules}


def build(
    dag: str, decisions: int, chance: random.Random, *, changing_teams: bool, queues: bool = False
) -> Workload:
    """Returns a workload of at least that many decisions. Its events are shuffled, and a third repeated."""
    workload, share = Workload(dag), max(4, decisions // 50)
    _add_slow_work(workload, share)
    _add_costly_rules(workload, share)
    _add_members(workload, decisions // 5, chance)
    if changing_teams:
        _add_changing_teams(workload, 2 * share)
    if queues:
        _add_queues(workload, 2 * share, chance)
    _add_plain_work(workload, max(4, decisions - len(workload.expected)))
    workload.events = _disordered(workload.events, chance)
    return workload


def _disordered(events: list[Json], chance: random.Random) -> list[Json]:
    sent = events + chance.sample(events, len(events) // 3)
    chance.shuffle(sent)
    return sent


def _add_plain_work(workload: Workload, decisions: int) -> None:
    """Adds four rules: a join, a source read under a limit, and two whose logical dates collide."""
    workload.add_rule("joined", event("key.a"), event("key.b"))
    # A poll frees at most this many slots, so a fixed limit would set the pace of a large trial.
    workload.add_rule("limited", event("key.a"), _guard("warehouse"), max_running=max(25, decisions // 1000))
    for name in ("hourly-1", "hourly-2"):
        workload.add_rule(name, event("hour.a"), grain="hour")
    for n in range(-(-decisions // 4)):
        hour = f"{_FIRST_HOUR + timedelta(hours=n):%Y-%m-%dT%H:%M:%SZ}"
        workload.add_events(["key.a", "key.b"], f"k{n}", ["joined", "limited"])
        workload.add_events(["hour.a"], hour, ["hourly-1", "hourly-2"])


def _add_slow_work(workload: Workload, decisions: int) -> None:
    """Adds a rule on the slow DAG, and one on the slow source whose checks are overtaken by more events."""
    workload.add_rule("slow-dag", event("slow.dag"), dag=workload.slow_dag)
    read = {"type": "http", "source": "slow", "path": "{{ partition.key }}"}
    workload.add_rule("slow-source", event("slow.source"), read)
    for n in range(decisions // 2):
        workload.add_events(["slow.dag"], f"k{n}", ["slow-dag"])
        workload.add_events(["slow.source"] * 3, f"k{n}", ["slow-source"])


def _add_costly_rules(workload: Workload, decisions: int) -> None:
    """Adds rules that each run their own regular expression on every event of one type."""
    count = min(5 * decisions, _MOST_COSTLY_RULES)
    for n in range(count):
        where = f"extract(data.path, 'table{n}/part-(\\d+)[.]csv') is not null"
        workload.add_rule(f"costly-{n}", event("costly", where=where))
    for n in range(decisions):
        data = {"path": f"table{n % count}/part-{n}.csv"}
        workload.add_events(["costly"], f"k{n}", [f"costly-{n % count}"], data=data)


def _add_members(workload: Workload, decisions: int, chance: random.Random) -> None:
    """Adds a rule whose members each need their own event and one that they share, and its roll-up."""
    workload.tenants = [f"t{n}" for n in range(max(2, min(decisions // 2, _MOST_TENANTS)))]
    conf = _CONF | {"member": {"tenant": "{{ member.tenant }}"}}
    workload.add_rule("tenants", event("tenant.loaded"), event("tenant.rates", member="all"), conf=conf)
    query = "SELECT id AS tenant FROM tenants"
    workload.rules[-1]["for_each"] = {"keys": ["tenant"], "source": "warehouse", "query": query}
    roll_up = {"type": "rule", "rule": "tenants", "states": ["succeeded", "cancelled"]}
    workload.add_rule("all-tenants", roll_up, conf=_CONF | {"rolled_up": "{{ c0.value }}"})
    for key in (f"k{n}" for n in range(max(1, decisions // len(workload.tenants)))):
        events: list[Json] = [{"type": "tenant.rates", "id": key, "partition": key}]
        for tenant in workload.tenants:
            data = {"tenant": tenant}
            events.append({"type": "tenant.loaded", "id": f"{key}-{tenant}", "partition": key, "data": data})
            workload.expected.add(("tenants", key, tenant))
        workload.expected.add(("all-tenants", key))
        workload.member_events += _disordered(events, chance)


def _add_queues(workload: Workload, decisions: int, chance: random.Random) -> None:
    """Adds a rule on each of the queues in `brokers`, which needs every one of its messages."""
    for queue in ("sqs", "kafka"):
        workload.add_rule(queue, event(f"{queue}.loaded", min=EVENTS_TO_COUNT))
        for key in (f"k{n}" for n in range(decisions)):
            workload.messages += [(queue, {"type": "loaded", "partition": key})] * EVENTS_TO_COUNT
            workload.expected.add((queue, key))
    chance.shuffle(workload.messages)


def _add_changing_teams(workload: Workload, decisions: int) -> None:
    """Adds a rule for each of the teams that `configurations` adds and removes.

    The events of the team `restored` must come at set moments, so that module sends them.
    """
    workload.add_rule("added", event("added", min=EVENTS_TO_COUNT), _guard("ledger"), team="added")
    workload.add_rule("restored", event("restored", min=EVENTS_TO_COUNT), team="restored")
    for n in range(decisions):
        workload.add_events(["added"] * EVENTS_TO_COUNT, f"k{n}", ["added"])

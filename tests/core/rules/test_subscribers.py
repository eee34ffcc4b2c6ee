"""The index of rules by their equality tests offers every rule that wants an event, and few others."""

import json
import random
from datetime import UTC, datetime

import pytest

from dagcue.core.event import Event
from dagcue.core.expressions.equalities import required_values
from dagcue.core.expressions.evaluate import compile_expression
from dagcue.core.rules.matching import Match, match_event
from dagcue.core.rules.schema import parse_rule
from dagcue.core.rules.subscribers import Subscribers, candidates, event_filters

NOW = datetime(2027, 3, 1, tzinfo=UTC)
A, B = ("data", "a"), ("data", "b")


def rule_with(*wheres):
    conditions = [
        {"name": f"c{n}", "type": "event", "event": "e", **({"where": where} if where else {})}
        for n, where in enumerate(wheres)
    ]
    return parse_rule(
        {"name": "r", "team": "default", "conditions": conditions, "launch": {"dag": "d"}}, None
    )


def offered(rules, events):
    """Returns the positions of the events that each rule is offered, with its filters stored as JSON."""
    filters = {name: json.loads(json.dumps(event_filters(rule)["e"])) for name, rule in rules.items()}
    groups = Subscribers(filters).groups(len(events), lambda: [each.scope() for each in events])
    return dict(candidates(groups))


def event(data):
    return Event("id", "e", NOW, None, data, NOW)


@pytest.mark.parametrize(
    ("where", "required"),
    [
        ("data.a == 'x'", {A: ["x"]}),
        ("7 == data['a']", {A: [7]}),
        ("data.a is NULL", {A: [None]}),
        ("data.a in ('x', 2) and (data.b == true and data.n > 3)", {A: ["x", 2], B: [True]}),
        ("data.a == 1 or (data.a == 2 and data.b == 3)", {A: [1, 2]}),
        ("type == 'e'", {("type",): ["e"]}),
        ("data.a == 1 or data.b == 2", {}),
        ("not data.a == 1", {}),
        ("data.a != 1", {}),
        ("data.a not in [1]", {}),
        ("data.a in 'text'", {}),
        ("data.a == data.b", {}),
        ("data.a in [1, data.b]", {}),
        ("lower(data.a) == 'x'", {}),
        ("default(data.a, 1) == 1", {}),
        ("data.a[0] == 1", {}),
        ("data.a == 1 if data.b else true", {}),
    ],
)
def test_only_a_test_that_must_hold_is_required(where, required):
    assert required_values(compile_expression(where)) == required


def test_an_event_meets_only_its_own_rule_and_an_unwanted_one_meets_one_rule():
    rules = {f"r{n:03}": rule_with(f"data.kind == 'load' and data.tenant == 't{n}'") for n in range(100)}
    events = [event({"kind": "load", "tenant": tenant}) for tenant in ("t7", "t42", "t7", "unknown")]
    assert offered(rules, events) == {"r000": [3], "r007": [0, 2], "r042": [1]}


def test_no_rule_that_wants_an_event_is_left_out():
    pick = random.Random(13).choice
    literals = ["1", "1.0", "true", "0", "false", "null", "'1'", "'x'", "'订单'"]
    values = [1, 1.0, True, 0, False, None, "1", "x", "订单", [1], {"c": 1}, {"c": "x"}]

    def where(depth):
        path = pick(["data.a", "data.b", "data.a.c"])
        tests = [f"{path} == {pick(literals)}"] * 3 + [f"{path} in [{pick(literals)}, {pick(literals)}]"]
        if depth == 0:
            return pick([*tests, f"{path} != {pick(literals)}"])
        left, right = where(depth - 1), where(depth - 1)
        return pick([f"({left} and {right})", f"({left} or {right})", f"(not {left})", left])

    rules = {f"r{n}": rule_with(*(where(pick([0, 1, 2])) for _ in range(pick([1, 2])))) for n in range(150)}
    events = [event({key: pick(values) for key in pick(["a", "b", "ab", "ab"])}) for _ in range(60)]
    found = offered(rules, events)
    wanted = {
        (name, position)
        for name, rule in rules.items()
        for position, each in enumerate(events)
        if any(isinstance(result, Match) for result in match_event(rule, each))
    }
    pairs = {(name, position) for name, positions in found.items() for position in positions}
    assert wanted <= pairs
    assert len(wanted) > 500
    assert len(pairs) < 0.8 * len(rules) * len(events)

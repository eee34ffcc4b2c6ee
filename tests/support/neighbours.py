"""Two teams that may use anything, for tests of how one affects the other."""

from dataclasses import replace

from dagcue.core.access import EVERYTHING

BUSY, CALM = replace(EVERYTHING, name="busy"), replace(EVERYTHING, name="calm")


def on_event(name, team="busy", event="a", rule=None, **condition):
    """Builds a rule that waits for one type of event. `rule` holds other fields of the rule."""
    conditions = [{"name": "e", "type": "event", "event": event, **condition}]
    return {"name": name, "team": team, "conditions": conditions, "launch": {"dag": "etl"}, **(rule or {})}


def apply(dagcue, rules):
    return dagcue.post("/v1/apply", {"rules": list(rules)})["items"]


def send(dagcue, count, event="a", **fields):
    """Posts that many events, and moves the clock past the times that they are stamped with."""
    events = [
        {"type": event, "id": n, "partition": "2027-03-01", "data": {"n": n}, **fields} for n in range(count)
    ]
    dagcue.post("/v1/events", events)
    dagcue.clock.advance("1s")


def values(dagcue, **query):
    """Returns the value that the first condition of each decision has, by rule."""
    found = dagcue.get("/v1/decisions", limit=1000, **query)["items"]
    return {each["rule"]: each["conditions"][0]["value"] for each in found}

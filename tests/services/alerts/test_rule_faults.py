"""A fault of a rule that has no decision to show it is a warning on the rule, and raises one alert."""

from dataclasses import replace

from dagcue.core.access import EVERYTHING
from dagcue.core.notify import Notify
from dagcue.services.alerts.rule_faults import clear_faults, report_fault
from dagcue.store import rules
from tests.support.service import on_sqlite

DAILY = {"cron": "0 2 * * *"}


def report(dagcue, step="tick", **changes):
    with dagcue.rt.db.write() as tx:
        return report_fault(dagcue.rt, tx, replace(rules.live(tx, "r"), **changes), step, f"No {step}.")


def clear(dagcue, step="tick"):
    with dagcue.rt.db.write() as tx:
        clear_faults(tx, ["r"], step)


def alerts(dagcue):
    items = dagcue.settle().get("/v1/alerts")["items"]
    return [(each["kind"], each["message"], [it["state"] for it in each["deliveries"]]) for each in items]


def test_a_fault_shows_until_it_is_cleared_and_each_spell_raises_one_alert(dagcue):
    dagcue.save(
        schedule=DAILY, notify=[{"channels": ["hook"], "message": "{{ partition.key }}{{ message }}"}]
    )
    assert [report(dagcue).failures for _ in range(2)] == [1, 2]
    warnings = ["No tick. This began at 2027-03-01T12:00:00Z."]
    assert (
        dagcue.get("/v1/rules/r")["warnings"] == dagcue.get("/v1/rules")["items"][0]["warnings"] == warnings
    )
    assert alerts(dagcue) == [("blocked", "r has a fault. No tick.", ["delivered"])]
    clear(dagcue, "route")
    assert dagcue.get("/v1/rules/r")["warnings"] == warnings
    clear(dagcue)
    assert dagcue.get("/v1/rules/r")["warnings"] == []
    report(dagcue)
    assert len(alerts(dagcue)) == 2


def test_an_edit_ends_the_fault(dagcue):
    dagcue.save(schedule=DAILY, notify=[{"channels": ["hook"]}])
    report(dagcue)
    assert dagcue.patch(description="Mended.")["warnings"] == []
    assert report(dagcue).failures == 1


@on_sqlite
def test_the_team_hears_of_a_rule_that_cannot_be_read(start, hook, logged_errors):
    team = replace(EVERYTHING, notify=(Notify(("hook",)),))
    dagcue = start(channels={"hook": hook.channel("hook")}, teams=[team])
    dagcue.save(schedule=DAILY)
    report(dagcue, document="{")
    assert alerts(dagcue) == [("blocked", "r has a fault. No tick.", ["delivered"])]
    assert logged_errors.pop()["event"] == "alert_failed"

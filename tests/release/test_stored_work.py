"""What a release stored opens whole, and its work is carried on without a second launch."""

import pytest

from sandbox.fake_airflow.wire import Answer
from tests.release import story
from tests.release.stage import RELEASES, read, reopened
from tests.support.api import standing

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)

# These are worked out at each request and not stored, so a later version may give other words or times.
UNSTORED = {
    "/v1/rules": {"summary", "warnings"},
    "/v1/calendars": {"warnings"},
    "/v1/events": {"why"},
    "/v1/backtest": {"message", "detail", "checked_at"},
}


@pytest.fixture
def stage(release, tmp_path, database_url):
    with reopened(release, tmp_path, database_url) as stage:
        yield stage


@pytest.fixture
def dagcue(stage):
    return stage.dagcue


def differences(then, now, where, loose=()):
    """Yields each value that the release gave and today's reply does not. A new field is no difference."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            if key not in now:
                yield f"{where}.{key} has gone"
            elif key not in loose or type(value) is not type(now[key]):
                # Why a rule ignored an event is stored, unlike the event's own `why`.
                yield from differences(value, now[key], f"{where}.{key}", () if key == "ignored" else loose)
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{where}[{index}]", loose)
    elif then != now or isinstance(then, bool) != isinstance(now, bool):
        yield f"{where} was {then!r}, and is {now!r}"


def runs_of(stage, rule):
    return [run_id for run_id in stage.posted if f"__{rule}__" in run_id]


def test_the_api_gives_all_that_the_release_gave(release, dagcue):
    today = story.ask(dagcue)
    lost = [
        line
        for path, then in read(release / "replies.json").items()
        for line in differences(then, today[path], path, UNSTORED.get(path, ()))
    ]
    assert not lost, "\n".join(lost)


def test_the_work_ends_as_the_release_would_have_ended_it_with_one_run_each(release, stage):
    story.carry_on(stage)
    expected, ending = read(release / "ending.json"), story.ending(stage)
    # A kind of alert that came later may be raised as well.
    kinds = {kind for kind, *_ in expected["alerts"]}
    assert ending | {"alerts": [each for each in ending["alerts"] if each[0] in kinds]} == expected

    run_ids = [run_id for *_, run_id in expected["decisions"] if run_id]
    had = {run["dag_run_id"] for run in read(release / "world.json")["runs"]}
    assert sorted(run_id for _, run_id in stage.airflow.created.elements()) == sorted(run_ids)
    assert sorted(stage.posted) == sorted(set(run_ids) - had)


def test_what_was_held_or_waiting_stays_so_until_its_cause_has_gone(stage, dagcue):
    rules = ("queued", "dag-paused", "on-hold", "paused", "joined", "approved", "downstream", "retried")

    def standings():
        return {rule: [standing(each) for each in dagcue.decisions(rule)] for rule in rules}

    before = standings()
    dagcue.jump("10m")
    assert standings() == before
    assert [run_id for rule in rules for run_id in runs_of(stage, rule)] == []


def test_a_launch_cut_short_is_sent_again_only_if_it_never_arrived(stage, dagcue):
    assert [standing(each) for each in dagcue.decisions("crashed")] == ["ready/launching"] * 2
    # A listing would show the run that arrived, before the launcher had to look it up.
    no_runs = Answer(200, {"dag_runs": [], "total_entries": 0})
    listing = stage.airflow.inject(no_runs, None, r"/dags/(~|%7E)/dagRuns", times=None)
    dagcue.jump("1m")
    assert listing.hits
    assert [standing(each) for each in dagcue.decisions("crashed")] == ["launched/run_queued"] * 2
    assert runs_of(stage, "crashed") == [f"dagcue__crashed__{story.DAY}__1"]


def test_undelivered_alerts_are_delivered_once_and_delivered_ones_not_again(release, stage, dagcue):
    stored = {each["id"]: each for each in read(release / "replies.json")["/v1/alerts"]}
    fields = ("id", "kind", "rule", "partition", "decision", "message", "url", "at")
    owed = [
        (delivery["channel"], [alert[name] for name in fields])
        for alert in stored.values()
        for delivery in alert["deliveries"]
        if delivery["state"] == "pending"
    ]
    assert owed
    dagcue.jump("1h")
    taken = [(to, [it[name] for name in fields]) for to, it in stage.receiver.taken if it["id"] in stored]
    assert sorted(taken) == sorted(owed)


def test_pruned_events_stay_duplicates_and_a_pruned_partition_does_not_launch_again(stage, dagcue):
    pruned = dagcue.decisions("volume")
    assert [each["pruned"] for each in pruned] == [True] * 3
    assert [each["data"] for each in dagcue.get("/v1/events", type="volume")["items"]] == [None] * 3
    assert [each["duplicate"] for each in dagcue.post("/v1/events", story.OLD_EVENTS)["items"]] == [True] * 3

    dagcue.emit("volume", story.PRUNED_DAY, "new", rows=1)
    assert dagcue.open(story.PRUNED_DAY, "volume")["id"] == pruned[0]["id"]
    days = {"from": story.PRUNED_DAY, "to": pruned[-1]["partition"]}
    assert dagcue.post("/v1/backfills", {"rule": "volume", **days})["total"] == 0
    dagcue.jump("1m")
    assert [each["id"] for each in dagcue.decisions("volume")] == [each["id"] for each in pruned]
    assert runs_of(stage, "volume") == []


def test_usual_and_a_retry_still_read_the_numbers_that_retention_kept(dagcue):
    # The three stored days have 100, 110 and 90 rows. With fewer than three, any number would pass.
    dagcue.emit("volume", "2027-01-10", rows=131)
    assert dagcue.settle().standing("2027-01-10", "volume") == "skipped/condition_unmet"
    dagcue.act(dagcue.decision(story.PRUNED_DAY, "volume"), "retry").ok(201)
    assert dagcue.settle().decision(story.PRUNED_DAY, "volume")["run"]["conf"] == {"rows": 100}


@pytest.mark.parametrize(("rule", "note"), [("late", "Late input came after"), ("noted", "Correction:")])
def test_more_late_input_adds_no_second_note_alert_or_run(stage, dagcue, rule, note):
    before, alerts = dagcue.decision(rule=rule), dagcue.get("/v1/alerts", rule=rule)["items"]
    assert before["history"][-1]["message"].startswith(note)
    dagcue.emit(rule, before["partition"], "one-more")
    dagcue.jump("1m")
    assert dagcue.get("/v1/events", type=rule)["items"][0]["fed"][0]["decision"] == before["id"]
    assert dagcue.decision(rule=rule) == before
    assert len(dagcue.get("/v1/alerts", rule=rule)["items"]) == len(alerts)
    assert runs_of(stage, rule) == []


def test_an_old_token_and_session_still_sign_in_and_the_console_shows_the_old_work(release, dagcue):
    world, replies = read(release / "world.json"), read(release / "replies.json")
    caller = dagcue.using(world["token"]).get("/v1/me")
    assert (caller["name"], caller["role"], caller["teams"]) == ("ana", "analyst", ["sales"])

    browser = dagcue.app.test_client()
    assert browser.get("/").status_code != 200
    for name, value in world["cookies"].items():
        browser.set_cookie(name, value)
    pages = ["/", "/rules/cleaning", *(f"/decisions/{each['id']}" for each in replies["/v1/decisions"])]
    assert [page for page in pages if browser.get(page).status_code != 200] == []

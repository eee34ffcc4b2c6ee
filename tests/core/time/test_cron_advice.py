"""What a user is told about a schedule that was written for another scheduler."""

import re
from datetime import UTC, datetime
from itertools import islice

import pytest
import yaml

from dagcue.core.errors import Invalid
from dagcue.core.rules.schema import parse_rule
from dagcue.core.rules.warnings import rule_warnings
from dagcue.core.time.cron_advice import check_cron
from dagcue.core.time.schedule import ScheduleError
from dagcue.core.time.validation import timeline_errors

# A Monday.
NOW = datetime(2027, 3, 1, tzinfo=UTC)


def rule(**fields):
    return parse_rule({"name": "r", "launch": {"dag": "etl"}, **fields})


def advice(cron):
    with pytest.raises(ScheduleError) as raised:
        check_cron(cron)
    return str(raised.value)


def first_ticks(**fields):
    timeline = rule(**fields).timeline
    assert timeline_errors(timeline, NOW) == {}
    return ", ".join(f"{tick.at:%a %m-%d %H:%M}" for tick in islice(timeline.ticks(NOW), 2))


def ticks_of_suggestions(cron):
    """Returns the first two ticks of each rule that the error suggests."""
    suggestions = re.findall(r"rite (schedule: {cron.*?)\.(?: |$)", advice(cron))
    documents = [yaml.load(each.replace(" and ", "\n"), yaml.BaseLoader) for each in suggestions]
    for schedule in (document["schedule"] for document in documents):
        if "working_day" in schedule:
            schedule["working_day"] = int(schedule["working_day"])
    return [first_ticks(**document) for document in documents]


@pytest.mark.parametrize(
    ("cron", "ticks"),
    [
        ("0 0 2 * * *", "Mon 03-01 02:00, Tue 03-02 02:00"),
        ("0 0 12 1/1 * ? *", "Mon 03-01 12:00, Tue 03-02 12:00"),
        ("0 0 9 * * 6,0", "Sat 03-06 09:00, Sun 03-07 09:00"),
        ("0 0 9 ? * Friday", "Fri 03-05 09:00, Fri 03-12 09:00"),
        ("0 0 9 1-7 * TUE", "Tue 03-02 09:00, Tue 04-06 09:00"),
        ("0 0 9 1W 5,8 ?", "Mon 05-03 09:00, Mon 08-02 09:00"),
        ("0 0 9 15W 5,8 ?", "Fri 05-14 09:00, Mon 08-16 09:00"),
        ("0 0 9 L * ?", "Wed 03-31 09:00, Fri 04-30 09:00"),
        ("0 0 9 ? * 1 *", "Sun 03-07 09:00, Sun 03-14 09:00"),
        ("0 0 9 ? * L *", "Sat 03-06 09:00, Sat 03-13 09:00"),
        ("0 0 9 ? * */3 *", "Wed 03-03 09:00, Sat 03-06 09:00"),
        ("0 0 9 ? * 6/2 *", "Fri 03-05 09:00, Fri 03-12 09:00"),
        ("0 0 9 ? * 6#3 2028", "Fri 01-21 09:00, Fri 02-18 09:00"),
        ("0 0 0/6 * * ?", "Mon 03-01 06:00, Mon 03-01 12:00"),
        ("0 9 ? * 3,5 *", "Tue 03-02 09:00, Thu 03-04 09:00"),
        ("cron(0 9 ? * 7-1 *)", "Sat 03-06 09:00, Sun 03-07 09:00"),
        ("CRON(15 10 ? * 6L *)", "Fri 03-26 10:15, Fri 04-30 10:15"),
        ("cron(0/15 8-17 ? * 2-6 *)", "Mon 03-01 08:00, Mon 03-01 08:15"),
        ("at(2027-03-05T05:00:00)", "Fri 03-05 05:00"),
        ("0 2 * * * 30", "Mon 03-01 02:00, Tue 03-02 02:00"),
        ("rate(5 minutes)", "Mon 03-01 00:05, Mon 03-01 00:10"),
        ("rate(1 hour)", "Mon 03-01 01:00, Mon 03-01 02:00"),
        ("rate(7 days)", "Sun 03-07 00:00, Sun 03-14 00:00"),
        ("@every 6h0m0s", "Mon 03-01 06:00, Mon 03-01 12:00"),
        ("CRON_TZ=Asia/Tokyo 0 12 * * 1", "Mon 03-01 03:00, Mon 03-08 03:00"),
        ("tz=asia/tokyo @daily", "Mon 03-01 15:00, Tue 03-02 15:00"),
        ("TZ='Asia/Tokyo' 0 0 12 * * *", "Mon 03-01 03:00, Tue 03-02 03:00"),
        ("0 12 * * * Asia/Tokyo", "Mon 03-01 03:00, Tue 03-02 03:00"),
        ("0 2 * * * /usr/bin/load --all", "Mon 03-01 02:00, Tue 03-02 02:00"),
    ],
)
def test_the_suggested_rule_is_accepted_and_fires_at_the_same_times(cron, ticks):
    assert ticks_of_suggestions(cron) == [ticks]


@pytest.mark.parametrize(
    ("cron", "dialects", "ticks"),
    [
        ("0 0 9 ? * 1", "Quartz.*Spring", ["Sun 03-07 09:00", "Mon 03-01 09:00"]),
        ("0 2 * * * 0", "Spring.*Airflow", ["Sun 03-07 00:02", "Mon 03-01 02:00"]),
    ],
)
def test_an_ambiguous_cron_gets_each_of_its_meanings(cron, dialects, ticks):
    assert re.search(f"depends on where it comes from.*{dialects}", advice(cron))
    assert [each.partition(",")[0] for each in ticks_of_suggestions(cron)] == ticks


@pytest.mark.parametrize(
    ("cron", "why"),
    [
        ("*/10 * * * * *", "more than once a minute"),
        ("0 0 9 L-3 * ?", "no L-3"),
        ("0 0 9 13 * FRI", "both day fields"),
        ("cron(0 9 * * ? 2027,2029)", "one start and end"),
        ("cron(0 9 ? * 0 *)", r"weekday \(1 to 7\)"),
        ("0 0 25 * * ?", "not a valid hour"),
        ("@every 30s", "at most once a minute"),
        ("CRON_TZ=JST 0 9 * * *", "Did you mean Asia/Tokyo"),
        ("CRON_TZ=UTC 0 9 * *", "timezone: UTC.*has 4"),
    ],
)
def test_a_schedule_with_no_equivalent_says_why(cron, why):
    assert re.search(why, advice(cron))
    assert ticks_of_suggestions(cron) == []


@pytest.mark.parametrize(
    ("cron", "form"),
    [
        ("rate(7 minutes)", "schedule: {every: 7m, start: ...} and partition: {grain: tick}"),
        ("rate(14 days)", "schedule: {every: 14d, start: ...}, where"),
        ("TZ=Asia/Tokyo @every 36h", "{every: 1d12h, start: ...} and timezone: Asia/Tokyo"),
        ("cron(15 10 ? * 6L *)", '"15 10 * * L5"'),
        ("0 0 9 31W * ?", "fires on the last weekday"),
        ("TZ=Europe/London\nH H(0-7) * * *", '{cron: "H H(0-7) * * *"} and timezone: Europe/London'),
        ("# nightly\nH 2 * * 1-5\r\nH 9 * * 6", 'cron: ["H 2 * * 1-5", "H 9 * * 6"]'),
    ],
)
def test_the_advice_uses_intervals_lists_and_the_letters_of_other_crons(cron, form):
    assert form in advice(cron)


def test_dropping_a_second_is_pointed_out():
    assert "at second 0 and not 30" in advice("30 0 9 * * MON")


def test_the_advice_is_an_error_of_the_rules_cron():
    with pytest.raises(Invalid) as raised:
        rule(schedule={"cron": "rate(1 day)"})
    assert 'schedule: {cron: "0 0 * * *"}' in raised.value.errors["schedule.cron"][0]


@pytest.mark.parametrize(
    ("weekday", "ours", "theirs"),
    [
        ("1", "Mon 03-01", "Sun 03-07"),
        ("2-6", "Tue 03-02", "Mon 03-01"),
        ("4,7", "Thu 03-04", "Wed 03-03"),
        ("3/2", "Wed 03-03", "Tue 03-02"),
        ("6L", "Sat 03-27", "Fri 03-26"),
        ("6#3", "Sat 03-20", "Fri 03-19"),
    ],
)
def test_a_numbered_weekday_beside_a_question_mark_keeps_its_meaning_and_warns(weekday, ours, theirs):
    schedule = {"cron": f"0 15 ? * {weekday}"}
    [warning] = rule_warnings(rule(schedule=schedule), NOW)
    _, keep, change = ({"cron": cron} for cron in re.findall("'(.*?)'", warning))
    assert first_ticks(schedule=schedule) == first_ticks(schedule=keep)
    assert first_ticks(schedule=keep).startswith(ours)
    assert first_ticks(schedule=change).startswith(theirs)
    assert [*rule_warnings(rule(schedule=keep), NOW), *rule_warnings(rule(schedule=change), NOW)] == []


@pytest.mark.parametrize(
    "cron",
    ["0 15 * * 1", "0 15 ? * MON", "0 15 ? * fri#3", "0 15 1 * ?", "0 15 ? * 0", "0 15 ? * 1-7", "@daily"],
)
def test_a_cron_with_one_meaning_gets_no_warning(cron):
    assert list(rule_warnings(rule(schedule={"cron": cron}), NOW)) == []

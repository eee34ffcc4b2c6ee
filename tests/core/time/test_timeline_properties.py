from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise, takewhile

from cronsim import CronSim
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from dagcue.core.time.catch_up import catch_up
from dagcue.core.time.instant import MICROSECOND, parse_instant
from dagcue.core.time.partition import PartitionError
from dagcue.core.time.schedule import ScheduleError
from dagcue.core.time.summary import summarise
from dagcue.core.time.validation import timeline_errors
from tests.core.time.timelines import NEW_YORK, timeline

seeded = settings(derandomize=True, deadline=None, max_examples=150)

CLOCK_CHANGES = {
    "UTC": ["2027-01-01", "2028-02-29"],
    "Asia/Kathmandu": ["2026-02-15"],
    NEW_YORK: ["2027-03-14T07:00", "2027-11-07T06:00"],
    "America/Havana": ["2027-03-14T05:00", "2027-11-07T05:00"],
    "America/Santiago": ["2027-09-05T04:00", "2027-04-04T03:00"],
    "America/Nuuk": ["2027-03-28T01:00", "2027-10-31T01:00"],
    "America/St_Johns": ["2010-03-14T03:31", "2010-11-07T02:31"],
    "Australia/Lord_Howe": ["2027-10-02T15:30", "2027-04-03T15:00"],
}
CRONS = {
    "hour": ["0 * * * *", "45 * * * *", "30 0-3 * * *", "0 */2 * * *"],
    "day": ["0 0 * * *", "30 2 * * *", "30 23 * * *", "30 1 * * sun", "0 0 13 * 5"],
    "week": ["30 2 * * sun", "0 0 * * mon"],
    "month": ["0 0 1 * *", "30 23 L * *"],
    "quarter": ["@quarterly"],
    "year": ["@yearly"],
    "tick": ["*/20 * * * *", "0,30 1-3 * * *", "30 0,23 * * *", "0 0,23 * * *", "0 0 * * sat"],
}


@st.composite
def scenes(draw):
    """Draws a valid timeline, and an instant near one of its zone's clock changes."""
    zone = draw(st.sampled_from(sorted(CLOCK_CHANGES)))
    change = parse_instant(draw(st.sampled_from(CLOCK_CHANGES[zone])))
    instant = change + timedelta(minutes=draw(st.integers(-180, 90) | st.integers(-3000, 1500)))
    grain, cron = draw(st.sampled_from([(grain, cron) for grain in CRONS for cron in CRONS[grain]]))
    on_holiday = draw(st.sampled_from([None, "skip", "next", "previous"]))
    calendar = {"calendar": draw(st.sampled_from(["weekdays", "CN"])), "on_holiday": on_holiday}
    offset, week_start = draw(st.integers(-2, 1)), draw(st.integers(0, 6))
    line = timeline(cron, grain, zone, offset, week_start, **(calendar if on_holiday else {}))
    assume(not timeline_errors(line, instant))
    # Working Saturdays run out where the calendar's data ends.
    assume(len(list(islice(line.firings.after(instant), 20))) == 20)
    return line, instant


@seeded
@given(scenes())
def test_partitions_tile_time_and_their_keys_read_back(scene):
    line, instant = scene
    first = line.containing(instant)
    assert first.start <= instant < first.end
    run = list(line.between(first, line.shift(first, 6)))
    assert (run[0], run[-1]) == (first, line.shift(first, 6))
    assert all(one.end == other.start for one, other in pairwise(run))
    for partition in run:
        assert line.containing(partition.start) == line.containing(partition.end - MICROSECOND) == partition
        assert line.parse(partition.key) == partition


@seeded
@given(scenes())
def test_ticks_are_ordered_and_resume_from_any_instant_in_either_direction(scene):
    line, instant = scene
    ticks = list(islice(line.ticks(instant), 12))
    assert instant < ticks[0].at
    assert all(one.at <= other.at for one, other in pairwise(ticks))
    for point in (edge for tick in ticks[:6] for edge in (tick.at - MICROSECOND, tick.at)):
        later, earlier = [t for t in ticks if t.at > point], [t for t in ticks if t.at < point]
        assert list(islice(line.ticks(point), len(later))) == later
        assert list(islice(line.ticks_before(point), len(earlier))) == earlier[::-1]
        assert not earlier or line.previous_tick(point) == earlier[-1].at


@seeded
@given(scenes())
def test_each_partition_has_one_tick_and_tick_of_finds_it(scene):
    line, instant = scene
    ticks = list(islice(line.ticks(instant), 12))
    assert len({tick.partition for tick in ticks}) == len(ticks)
    assert [line.tick_of(tick.partition) for tick in ticks] == [tick.at for tick in ticks]
    for partition in islice(line.between(ticks[0].partition, ticks[-1].partition), 30):
        if at := line.tick_of(partition):
            then = takewhile(lambda tick, at=at: tick.at == at, line.ticks(at - MICROSECOND))
            assert partition in [tick.partition for tick in then]


@seeded
@given(scenes(), st.sampled_from(["all", "latest", "none"]), st.integers(0, 14_000), st.integers(0, 50))
def test_catching_up_accounts_for_every_tick_once(scene, policy, minutes, window):
    line, due_at = scene
    schedule = replace(line.schedule, catch_up=policy, catch_up_window=timedelta(hours=window))
    line, now = replace(line, schedule=schedule), due_at + timedelta(minutes=minutes)
    result = catch_up(line, due_at, now)
    due = list(takewhile(lambda tick: tick.at < result.next_at, line.ticks(due_at - MICROSECOND)))
    older = result.older.count if result.older else 0
    assert due[older:] == result.missed + result.open
    assert not older or (result.older.first, result.older.last) == (due[0], due[older - 1])
    assert all(tick.at <= now for tick in due)
    assert result.next_at > now or len(result.open) > 400


@seeded
@given(st.sampled_from([cron for crons in CRONS.values() for cron in crons]), st.integers(0, 10**9))
def test_away_from_clock_changes_ticks_are_those_of_cronsim(cron, seconds):
    line = timeline(cron, "tick", "Asia/Kolkata")
    after = datetime(2000, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
    expected = islice(CronSim(line.schedule.cron, after.astimezone(line.zone)), 10)
    assert [tick.at for tick in islice(line.ticks(after), 10)] == list(expected)


@seeded
@given(st.lists(st.sampled_from(["2027", "03", "1", "00", "99", "mar", *"-/. T:Z+Qw年"])).map("".join))
def test_any_text_names_a_year_that_it_holds_or_is_a_partition_error(text):
    with suppress(PartitionError):
        partition = timeline(grain="year").parse(text)
        assert partition.key in text


@seeded
@given(
    st.integers(0, 4),
    st.lists(st.sampled_from(["0", "1", "7", "31", "sun", "feb", *"*-/,#LW?"]), max_size=5).map("".join),
)
def test_any_cron_field_is_explained_or_refused(position, text):
    fields = ["0", "0", "*", "*", "*"]
    fields[position] = text
    with suppress(ScheduleError):
        line = timeline(" ".join(fields), "tick")
        assert "(UTC)" in summarise(line)

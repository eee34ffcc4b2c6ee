import pytest

from dagcue.core.time.schedule import Schedule, ScheduleError, parse_cron


@pytest.mark.parametrize(
    ("text", "cron"),
    [
        (" 0  2\t* * *\n", "0 2 * * *"),
        ("@Daily", "0 0 * * *"),
        ("@weekly", "0 0 * * 0"),
        ("０ ２ ＊ ＊ ＊", "0 2 * * *"),
        ("0 9, 17 ? * monday-Friday", "0 9,17 * * MON-FRI"),
        ("0 3 * * FRI-SUN", "0 3 * * 5-7"),
        ("0 3 * * 7-2", "0 3 * * 0-2"),
        ("0 3 * * sat-mon", "0 3 * * 6,0-1"),
        ("0 22-2 * nov-feb *", "0 22-23,0-2 * 11-12,1-2 *"),
        ("0 0 l * *", "0 0 L * *"),
    ],
)
def test_a_cron_is_normalised_once_and_for_all(text, cron):
    assert parse_cron(text) == cron == parse_cron(cron) == Schedule(text).cron


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("0 0 2 * * *", "has 6. Seconds"),
        ("0 2 * *", "five fields"),
        ("", "five fields"),
        ("@reboot", "@daily"),
        ("60 * * * *", "minute in a cron; use 0 to 59"),
        ("0 24 * * *", "hour in a cron; use 0 to 23"),
        ("0 0 0 * *", "day of month"),
        ("0 0 * 13 *", "JAN to DEC"),
        ("0 0 * * 8", "0 and 7 are Sunday"),
        ("*/0 * * * *", "minute"),
        ("*/90 * * * *", "step of 90"),
        ("0 0 31 2 *", "never fires"),
        ("1," * 300 + "1 * * * *", "500 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_cron_says_what_to_write(text, advice):
    with pytest.raises(ScheduleError, match=advice):
        parse_cron(text)


@pytest.mark.parametrize("field", ["on_holiday", "catch_up"])
def test_an_unknown_policy_is_refused(field):
    with pytest.raises(ScheduleError, match=f"{field} must be one of"):
        Schedule("@daily", **{field: "sometimes"})

"""Compares imported crons with the croniter of a real Airflow's environment."""

import json
import os
import random
import subprocess
from datetime import UTC, datetime
from itertools import islice

import pytest

from dagcue.advisor.importer.schedules.crons import translate_cron
from dagcue.advisor.importer.values import Untranslatable
from dagcue.core.time.cron_ticks import Firings
from sandbox.airflow_install import DEFAULT_VERSION, install

# Each cron is followed from the end of a year, the end of a leap February, and the middle of a day.
STARTS = ["2027-12-30T22:00", "2028-02-26T00:00", "2028-07-14T11:07"]
TICKS = 12
CRONITER = f"""
import datetime, json, sys
from croniter import croniter

def ticks(cron, start):
    times = croniter(cron, datetime.datetime.fromisoformat(start))
    return [times.get_next(datetime.datetime).isoformat() for _ in range({TICKS})]

def all_ticks(cron):
    try:
        return [ticks(cron, start) for start in {STARTS}]
    except ValueError:
        return None

json.dump([all_ticks(cron) for cron in json.load(sys.stdin)], sys.stdout)
"""
KNOWN_TO_DIFFER = [
    *("0 0 */2 * 1", "0 0 1 * */2", "0 0 */1 * 1", "5/15 * * * *", "0 0 * * 1/2", "0 0 * * 7/3"),
    *("0 5-5 * * *", "0 22-2 * * fri-sun", "*/90 * * * *", "0 0 * * * 0", "0 0 L * *", "0 0 25-L * *"),
    *("0 0 * * L5", "0 0 15W * *", "0 0 * * 1#2", "0 0 *,3 * 1", "0 0 ? * MON"),
]
# Coming from February, croniter 6 passes over 1 March for this one. A draft does not copy that.
MISREAD_BY_CRONITER_6 = "*/1,57 5 31-10/1 * 4/7"
FIELDS = [
    (0, 59, []),
    (0, 23, []),
    (1, 31, ["L", "15W", "W1", "31W", "20-L", "?", "LW"]),
    (1, 12, ["jan", "NOV-FEB", "mar-sep/2"]),
    (0, 7, ["sun", "MON-FRI", "sat-mon", "sun-sun", "L5", "L0", "5L", "2#1", "7#5", "fri#3", "?"]),
]


def random_term(rng, low, high, special):
    first, last = (rng.choice([low, high, rng.randint(low, high), rng.randint(low, high)]) for _ in range(2))
    step = rng.choice([1, 2, 3, 5, 7, high + 2])
    forms = [first, first, f"{first}-{last}", f"*/{step}", f"{first}/{step}", f"{first}-{last}/{step}"]
    return str(rng.choice(special if special and rng.random() < 0.25 else forms))


def random_cron(rng):
    fields = [
        "*"
        if rng.random() < 0.4
        else ",".join(random_term(rng, *field) for _ in range(rng.choice([1, 1, 2])))
        for field in FIELDS
    ]
    return " ".join(fields + rng.choice([[]] * 18 + [["0"], ["*/30"]]))


def translated(cron):
    try:
        return translate_cron(cron, lambda message: None)
    except Untranslatable:
        return None


def rule_ticks(cron, start):
    firings = Firings(cron, UTC).after(datetime.fromisoformat(start).replace(tzinfo=UTC))
    return [each.at.replace(tzinfo=None).isoformat() for each in islice(firings, TICKS)]


@pytest.mark.airflow
def test_an_imported_cron_fires_when_airflows_does():
    rng = random.Random(19)
    crons = [*KNOWN_TO_DIFFER, *(random_cron(rng) for _ in range(400))]
    drafts = {cron: draft for cron in crons if (draft := translated(cron))}
    assert drafts.keys() >= set(KNOWN_TO_DIFFER)
    assert len(drafts) > len(crons) / 2
    python = install(os.environ.get("DAGCUE_TEST_AIRFLOW") or DEFAULT_VERSION) / "python"
    reply = subprocess.run(
        [python, "-c", CRONITER], input=json.dumps(list(drafts)), capture_output=True, text=True, check=True
    )
    # An older croniter refuses some forms, such as 15W, so no DAG that it runs has them.
    expected = {cron: ticks for cron, ticks in zip(drafts, json.loads(reply.stdout), strict=True) if ticks}
    assert len(expected) > 0.9 * len(drafts)
    differing = {
        cron: drafts[cron]
        for cron, ticks in expected.items()
        if [rule_ticks(drafts[cron], start) for start in STARTS] != ticks and cron != MISREAD_BY_CRONITER_6
    }
    assert differing == {}


@pytest.mark.parametrize(
    "cron",
    [
        *("0 0 1 * 1#2", "0 0 15W * 1", "0 22-2/3 * * *", "0 0 * * * 30", "H * * * *", "0 0 * * 5L", "0 0 *"),
        *("59/2 * * * *", "0 0 * * 6/2", "0 0 */7 * 0-6", "0 0 1-31 * */2"),
    ],
)
def test_a_cron_that_a_rule_would_read_differently_is_refused(cron):
    assert translated(cron) is None


def test_a_range_from_a_value_to_itself_is_a_warning(importer):
    result = importer.dag(schedule="'0 5-5 * * *'")
    assert result.rule["schedule"]["cron"] == "0 0-23 * * *"
    assert "reads 5-5 in its cron as the field's whole range" in result.warnings

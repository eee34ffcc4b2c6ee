"""Stored evidence files each value under a digest of its read's `repr`, so that `repr` must never change.

If one did, a backtest would find no recorded value for any earlier decision. The digests of the first five
reads were computed by the first release. Add a row for each new read, and never edit one.
"""

from datetime import UTC, datetime
from typing import get_type_hints
from zoneinfo import ZoneInfo

import pytest

from dagcue.core.conditions.dag import UpstreamRuns
from dagcue.core.conditions.file import ListFiles
from dagcue.core.conditions.http import Fetch
from dagcue.core.conditions.registry import CONDITION_SCHEMAS
from dagcue.core.conditions.row_count import CountRows
from dagcue.core.conditions.sql import RunQuery
from dagcue.core.documents.read import digest
from dagcue.core.time.partition import Partition

START, END = datetime(2027, 2, 28, 16, tzinfo=UTC), datetime(2027, 3, 1, 16, tzinfo=UTC)
DAY = Partition("2027-03-01", START, END)
ZONE = ZoneInfo("Asia/Shanghai")

# Each row has a read, what its condition's `value_settings` returns, and `digest(read, settings)`.
PINNED = [
    (CountRows("warehouse", "orders", "day", (("region", "east"),), DAY, ZONE), None, "a07657e06197090d4598"),
    (RunQuery("warehouse", "SELECT 1", DAY, ZONE), 0, "a64aa00a7156af38b57a"),
    (ListFiles("landing", "*.csv"), "bytes", "87603c2716ce28564444"),
    (Fetch("erp", "status"), "body.n", "239f3e4c54b971e18b53"),
    (UpstreamRuns("default", "ingest", "load", START, END), (("success",), "ds"), "7d1b9b483a5bea573448"),
]


@pytest.mark.parametrize(("read", "settings", "stored"), PINNED)
def test_a_read_keeps_its_released_digest(read, settings, stored):
    assert digest(read, settings) == stored


def test_the_read_of_every_polled_condition_is_pinned():
    polled = [schema.builds for schema in CONDITION_SCHEMAS.values() if schema.builds.polled]
    assert {get_type_hints(each.ask)["return"] for each in polled} == {type(read) for read, _, _ in PINNED}

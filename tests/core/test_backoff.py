from datetime import timedelta

import pytest

from dagcue.core.backoff import backoff

MINUTE = timedelta(minutes=1)


def test_the_delay_starts_at_a_second_and_doubles_up_to_the_limit():
    delays = [backoff(failures, MINUTE).total_seconds() for failures in range(1, 9)]
    assert delays == [1, 2, 4, 8, 16, 32, 60, 60]


@pytest.mark.parametrize(
    ("failures", "first", "seconds"),
    [
        pytest.param(0, 5, 5, id="no failure gives the first delay"),
        pytest.param(3, 5, 20, id="it doubles from the first delay"),
        pytest.param(1, 90, 60, id="the limit applies to the first delay too"),
        pytest.param(10**9, 5, 60, id="a very long outage does not overflow"),
    ],
)
def test_the_delay_with_a_given_first_delay(failures, first, seconds):
    assert backoff(failures, MINUTE, first=timedelta(seconds=first)) == timedelta(seconds=seconds)

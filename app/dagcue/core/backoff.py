"""Exponential back-off."""

from datetime import timedelta

# Enough doublings to pass any limit. A long outage must not build an ever larger number.
_MOST_DOUBLINGS = 30


def backoff(failures: int, longest: timedelta, first: timedelta = timedelta(seconds=1)) -> timedelta:
    """Returns the delay after that many failures in a row. It starts at `first` and doubles to `longest`."""
    doublings = min(max(failures - 1, 0), _MOST_DOUBLINGS)
    return timedelta(seconds=min(first.total_seconds() * 2**doublings, longest.total_seconds()))

"""When a channel is tried again, and when its alerts are gathered into a digest."""

from datetime import datetime, timedelta

# A chat or a mailbox may get a burst of messages at once, and then one in each interval.
BURST = 8
INTERVAL = timedelta(seconds=20)
# More than this many at once are one digest.
MOST_SINGLES = 3
# A digest shows that a flood is on, so it counts as several messages.
DIGEST_WEIGHT = 3

LONGEST_REST = timedelta(minutes=1)
LONGEST_RETRY = timedelta(minutes=10)
GIVE_UP_AFTER = timedelta(days=7)


def wants_digest(count: int, paced_until: datetime, now: datetime) -> bool:
    allowance = BURST - (max(paced_until, now) - now) / INTERVAL
    return count > max(1, min(MOST_SINGLES, allowance))


def spend_allowance(paced_until: datetime, weight: int, now: datetime) -> tuple[datetime, datetime]:
    """The new `paced_until` after sending, and when the next message may go."""
    until = max(paced_until, now) + weight * INTERVAL
    return until, max(now, until - (BURST - 1) * INTERVAL)

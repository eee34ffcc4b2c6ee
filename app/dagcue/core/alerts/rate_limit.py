"""The rate limit of a channel, when its alerts are sent as a digest, and the limits on retries."""

from datetime import datetime, timedelta

# A chat or a mailbox may get a burst of messages at once, and then one in each interval.
BURST = 8
INTERVAL = timedelta(seconds=20)
# When more alerts than this are due at once, they are sent as one digest.
MAX_SINGLE_ALERTS = 3
# A digest means that there is a flood, so it uses up the allowance of several messages.
DIGEST_WEIGHT = 3

# The longest back-off of a whole channel that is failing.
LONGEST_CHANNEL_BACKOFF = timedelta(minutes=1)
# The longest back-off of one delivery.
LONGEST_DELIVERY_BACKOFF = timedelta(minutes=10)
GIVE_UP_AFTER = timedelta(days=7)


def wants_digest(count: int, paced_until: datetime, now: datetime) -> bool:
    """Says whether `count` alerts should go as a digest, because they are many or exceed the allowance."""
    allowance = BURST - (max(paced_until, now) - now) / INTERVAL
    return count > max(1, min(MAX_SINGLE_ALERTS, allowance))


def spend_allowance(paced_until: datetime, weight: int, now: datetime) -> tuple[datetime, datetime]:
    """Returns the channel's `paced_until` after `weight` more messages, and when the next may be sent."""
    until = max(paced_until, now) + weight * INTERVAL
    return until, max(now, until - (BURST - 1) * INTERVAL)

"""Empties the outbox. Each channel has a thread of its own, which sends under a lease."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import structlog

from dagcue.core.access import Use
from dagcue.core.alerts import rate_limit
from dagcue.core.alerts.alert import Progress
from dagcue.core.alerts.messages import Letter, digest_of, json_of, post_of
from dagcue.gateways.channels import Channel, Failure
from dagcue.services.alerts.queries import alert_url
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import alerts, outbox
from dagcue.store.database import Transaction
from dagcue.store.outbox import Delivery, Turn
from dagcue.store.wakeups import Topic

log = structlog.get_logger()

# A round of single messages is short, as a crash repeats what it had sent.
_SINGLES = 50
_DIGESTED = 5000


@dataclass(eq=False)
class _Round:
    turn: Turn
    channel: Channel
    owed: list[tuple[Delivery, Letter]]
    digest: bool
    # By alert id, for those that were tried.
    outcomes: dict[int, Failure | None] = field(default_factory=dict)
    over: threading.Event = field(default_factory=threading.Event)


class Courier:
    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._rounds: dict[str, _Round] = {}
        self._stopping = False

    @property
    def in_flight(self) -> int:
        return len(self._rounds)

    def step(self) -> bool:
        """Never more to do at once: a round that ends rings for the next."""
        self.record()
        if self._rt.channels:
            with self._rt.db.read() as tx:
                ready = outbox.ready(tx, self._rt.channels.keys() - self._rounds.keys())
            for name in ready:
                self._begin(self._rt.channels[name])
        return False

    def record(self) -> None:
        for done in [each for each in self._rounds.values() if each.over.is_set()]:
            try:
                with self._rt.db.write() as tx:
                    _record(tx, done)
            finally:
                # If that failed, the lease runs out and the round is sent again.
                del self._rounds[done.turn.name]

    def renew(self) -> None:
        for each in list(self._rounds.values()):
            with self._rt.db.write() as tx:
                outbox.renew(tx, each.turn, tx.now + self._rt.settings.lease)

    def wind_down(self) -> None:
        """Each round ends after the message that it is sending."""
        self._stopping = True

    def stop(self, seconds: float) -> None:
        """Stores how far each round got, so that whoever comes next need not wait for its lease."""
        until = time.monotonic() + seconds
        for each in list(self._rounds.values()):
            each.over.wait(max(0, until - time.monotonic()))
            with self._rt.db.write() as tx:
                _record(tx, replace(each, outcomes=dict(each.outcomes)))

    def _begin(self, channel: Channel) -> None:
        settings = channel.settings
        digests = settings.digest and not channel.signs
        with self._rt.db.write() as tx:
            if (turn := outbox.claim(tx, settings.name, tx.now + self._rt.settings.lease)) is None:
                return
            owed = self._granted(tx, outbox.due(tx, turn.name, _DIGESTED if digests else _SINGLES))
        digest = digests and rate_limit.wants_digest(len(owed), turn.paced_until, tx.now)
        self._rounds[turn.name] = begun = _Round(turn, channel, owed, digest)
        threading.Thread(target=self._send, args=(begun,), name=f"channel-{turn.name}", daemon=True).start()

    def _granted(self, tx: Transaction, due: Sequence[Delivery]) -> list[tuple[Delivery, Letter]]:
        """Refuses what a team was granted when the alert was stored, and is no longer."""
        owed, refused = [], []
        found = alerts.by_id(tx, [each.alert for each in due])
        for each in due:
            it = found[each.alert]
            if self._rt.catalog.objection(it.team, Use("", "channel", each.channel)):
                why = f"Team {it.team} is not granted this channel."
                refused.append(replace(each, state=Progress.REFUSED, last_error=why, due_at=None))
            else:
                message, url = each.message or it.message, alert_url(self._rt, it.rule, it.decision)
                owed.append(
                    (each, Letter(it.id, it.kind, it.rule, it.partition, it.decision, message, url, it.at))
                )
        outbox.update(tx, refused)
        return owed

    def _send(self, it: _Round) -> None:
        letters, channel = [letter for _, letter in it.owed], it.channel
        try:
            if it.digest:
                failure = channel.send_text(digest_of(letters, self._rt.settings.url))
                it.outcomes = dict.fromkeys((each.id for each in letters), failure)
                return
            for each in letters:
                failure = (
                    channel.send_json(json_of(each), f"alert_{each.id}")
                    if channel.signs
                    else channel.send_text(post_of(each))
                )
                it.outcomes[each.id] = failure
                if self._stopping or (failure and failure.outage):
                    return
        except Exception:
            log.exception("delivery_crashed", channel=it.turn.name)
            fault = Failure("dagcue could not write the message; its log says why.", outage=False)
            it.outcomes = {each.id: it.outcomes.get(each.id, fault) for each in letters}
        finally:
            it.over.set()
            self._rt.db.bell.ring(Topic.DELIVER)


def _record(tx: Transaction, done: _Round) -> None:
    """The channel's row first, as in a claim."""
    turn = _rested(done, tx.now)
    outbox.release(tx, turn)
    tried = [
        _tried(each, letter, done.outcomes[letter.id], tx.now)
        for each, letter in done.owed
        if letter.id in done.outcomes
    ]
    outbox.update(tx, tried)
    tx.wake(Topic.DELIVER, turn.free_at)
    if failure := next(filter(None, done.outcomes.values()), None):
        log.warning("delivery_failed", channel=turn.name, cause=failure.cause)


def _rested(done: _Round, now: datetime) -> Turn:
    turn, settings = replace(done.turn, free_at=now), done.channel.settings
    if sent := sum(each is None for each in done.outcomes.values()):
        turn = replace(turn, failures=0)
        if settings.digest and not done.channel.signs:
            paced_until, free_at = rate_limit.paced(
                turn.paced_until, rate_limit.DIGEST_WEIGHT if done.digest else sent, now
            )
            turn = replace(turn, paced_until=paced_until, free_at=free_at)
    if outage := next((each for each in done.outcomes.values() if each and each.outage), None):
        free_at = max(turn.free_at, now + rate_limit.back_off(turn.failures + 1, rate_limit.LONGEST_REST))
        return replace(turn, failures=turn.failures + 1, last_error=outage.cause, free_at=free_at)
    return replace(turn, last_error=None) if done.outcomes else turn


def _tried(delivery: Delivery, letter: Letter, failure: Failure | None, now: datetime) -> Delivery:
    delivery = replace(delivery, attempts=delivery.attempts + 1)
    if failure is None:
        return replace(delivery, state=Progress.DELIVERED, due_at=None, delivered_at=now)
    delivery = replace(delivery, last_error=failure.cause)
    if now - letter.at > rate_limit.GIVE_UP_AFTER:
        return replace(delivery, state=Progress.ABANDONED, due_at=None)
    # In an outage the channel rests and the order is kept. A refused message steps aside for the rest.
    if failure.outage:
        return delivery
    return replace(delivery, due_at=now + rate_limit.back_off(delivery.attempts, rate_limit.LONGEST_RETRY))


def abandon_strays(rt: Runtime) -> None:
    """Not at once: during a rolling change of the operator's file, another replica may have the channel."""
    with rt.db.write() as tx:
        outbox.abandon_strays(
            tx, list(rt.channels), tx.now - rate_limit.GIVE_UP_AFTER, "The channel is not configured."
        )

"""Empties the outbox. Each channel has a thread of its own, which sends under a lease."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import structlog

from dagcue.config.channels import ChannelSettings
from dagcue.core.access import Use
from dagcue.core.alerts import rate_limit
from dagcue.core.alerts.alert import DeliveryState
from dagcue.core.alerts.messages import OutgoingAlert, alert_json, alert_text, digest_text
from dagcue.core.backoff import backoff
from dagcue.gateways.protocols import Channel, DeliveryFailure
from dagcue.services.alerts.queries import alert_url
from dagcue.services.runtime.leases import Leases
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import alerts, outbox
from dagcue.store.database import Transaction
from dagcue.store.outbox import ChannelLease, Delivery
from dagcue.store.wakeups import Work

log = structlog.get_logger()

# A round of single messages is short, as a crash repeats what it had sent.
_SINGLES = 50
_DIGESTED = 5000


@dataclass(eq=False)
class _Round:
    lease: ChannelLease
    channel: Channel
    settings: ChannelSettings
    owed: list[tuple[Delivery, OutgoingAlert]]
    digest: bool
    # By alert id, for those that were tried.
    outcomes: dict[int, DeliveryFailure | None] = field(default_factory=dict)
    over: threading.Event = field(default_factory=threading.Event)


class AlertSender:
    def __init__(self, rt: Runtime, leases: Leases) -> None:
        self._rt, self._leases = rt, leases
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
                self._begin(name)
        return False

    def record(self) -> None:
        for done in [each for each in self._rounds.values() if each.over.is_set()]:
            self._leases.release(done.lease.claim)
            try:
                with self._rt.db.write() as tx:
                    _record(tx, done)
            finally:
                # If that failed, the lease runs out and the round is sent again.
                del self._rounds[done.lease.name]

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

    def _begin(self, name: str) -> None:
        settings = self._rt.settings.channels[name]
        digests = settings.digests
        with self._rt.db.write() as tx:
            if (lease := outbox.claim(tx, settings.name, tx.now + self._rt.settings.lease)) is None:
                return
            owed = self._filter_granted(tx, outbox.due(tx, lease.name, _DIGESTED if digests else _SINGLES))
        self._leases.hold(lease.claim, lease.free_at)
        digest = digests and rate_limit.wants_digest(len(owed), lease.paced_until, tx.now)
        self._rounds[lease.name] = begun = _Round(lease, self._rt.channels[name], settings, owed, digest)
        self._rt.gateways.executor(f"channel-{name}").submit(self._send, begun)

    def _filter_granted(
        self, tx: Transaction, due: Sequence[Delivery]
    ) -> list[tuple[Delivery, OutgoingAlert]]:
        """Refuses what a team was granted when the alert was stored, and is no longer."""
        owed, refused = [], []
        found = alerts.by_id(tx, [each.alert for each in due])
        for each in due:
            it = found[each.alert]
            if self._rt.catalog.grant_error(it.team, Use("", "channel", each.channel)):
                why = f"Team {it.team} is not granted this channel."
                refused.append(replace(each, state=DeliveryState.REFUSED, last_error=why, due_at=None))
            else:
                message, url = each.message or it.message, alert_url(self._rt, it.rule, it.decision)
                owed.append(
                    (
                        each,
                        OutgoingAlert(
                            it.id, it.kind, it.rule, it.partition, it.decision, message, url, it.at
                        ),
                    )
                )
        outbox.update(tx, refused)
        return owed

    def _send(self, it: _Round) -> None:
        alerts_due, channel = [alert for _, alert in it.owed], it.channel
        try:
            if it.digest:
                failure = channel.send_text(digest_text(alerts_due, self._rt.settings.url))
                it.outcomes = dict.fromkeys((each.id for each in alerts_due), failure)
                return
            for each in alerts_due:
                failure = (
                    channel.send_json(alert_json(each), f"alert_{each.id}")
                    if it.settings.webhook
                    else channel.send_text(alert_text(each))
                )
                it.outcomes[each.id] = failure
                if self._stopping or (failure and failure.outage):
                    return
        except Exception:
            log.exception("delivery_crashed", channel=it.lease.name)
            fault = DeliveryFailure("dagcue could not write the message; its log says why.", outage=False)
            it.outcomes = {each.id: it.outcomes.get(each.id, fault) for each in alerts_due}
        finally:
            it.over.set()
            self._rt.db.wakeups.send(Work.DELIVER)


def _record(tx: Transaction, done: _Round) -> None:
    """The channel's row first, as in a claim."""
    lease = _lease_after(done, tx.now)
    outbox.release(tx, lease)
    tried = [
        _record_attempt(each, alert, done.outcomes[alert.id], tx.now)
        for each, alert in done.owed
        if alert.id in done.outcomes
    ]
    outbox.update(tx, tried)
    tx.wake(Work.DELIVER, lease.free_at)
    if failure := next(filter(None, done.outcomes.values()), None):
        log.warning("delivery_failed", channel=lease.name, cause=failure.cause)


def _lease_after(done: _Round, now: datetime) -> ChannelLease:
    lease, settings = replace(done.lease, free_at=now), done.settings
    if sent := sum(each is None for each in done.outcomes.values()):
        lease = replace(lease, failures=0)
        if settings.digests:
            paced_until, free_at = rate_limit.spend_allowance(
                lease.paced_until, rate_limit.DIGEST_WEIGHT if done.digest else sent, now
            )
            lease = replace(lease, paced_until=paced_until, free_at=free_at)
    if outage := next((each for each in done.outcomes.values() if each and each.outage), None):
        free_at = max(lease.free_at, now + backoff(lease.failures + 1, rate_limit.LONGEST_REST))
        return replace(lease, failures=lease.failures + 1, last_error=outage.cause, free_at=free_at)
    return replace(lease, last_error=None) if done.outcomes else lease


def _record_attempt(
    delivery: Delivery, alert: OutgoingAlert, failure: DeliveryFailure | None, now: datetime
) -> Delivery:
    delivery = replace(delivery, attempts=delivery.attempts + 1)
    if failure is None:
        return replace(delivery, state=DeliveryState.DELIVERED, due_at=None, delivered_at=now)
    delivery = replace(delivery, last_error=failure.cause)
    if now - alert.at > rate_limit.GIVE_UP_AFTER:
        return replace(delivery, state=DeliveryState.ABANDONED, due_at=None)
    # In an outage the channel rests and the order is kept. A refused message steps aside for the rest.
    if failure.outage:
        return delivery
    return replace(delivery, due_at=now + backoff(delivery.attempts, rate_limit.LONGEST_RETRY))


def abandon_unconfigured_channels(rt: Runtime) -> None:
    """Not at once: during a rolling change of the operator's file, another replica may have the channel."""
    with rt.db.write() as tx:
        outbox.abandon_strays(
            tx, list(rt.channels), tx.now - rate_limit.GIVE_UP_AFTER, "The channel is not configured."
        )

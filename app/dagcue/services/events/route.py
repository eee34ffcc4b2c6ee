"""Step 2 of 8 from an event to a run: matches stored events to the rules that wait on them.

Before it, `events.ingest` has stored the events. This step stores each match, which is what a check of an
`event` condition later counts. After it, in the same transaction, `decisions.on_input` opens or wakes the
decisions that the matches are for. Upstream outcomes, which are stored as signals, take the same way.

New input is cut into chunks, each for the rules of one team. One `Round` matches what it can, starting with
the cheapest chunk, and leaves the rest in the backlog. There the teams take turns, one round each.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

from dagcue.services.decisions.claim import router_caught_up
from dagcue.services.decisions.router_backlog import granted_queues
from dagcue.services.events.chunks import Item, cut_into_chunks, load_chunks
from dagcue.services.events.round import Round
from dagcue.services.events.store_round import store_round
from dagcue.services.events.subscriber_cache import Audience, SubscriberCache
from dagcue.services.runtime.batches import write_or_split
from dagcue.services.runtime.runtime import Runtime
from dagcue.services.runtime.turns import Turns
from dagcue.store import backlog, events, rules, signals
from dagcue.store.backlog import Origin
from dagcue.store.database import Lock, Transaction

# The most new events or signals that one round takes.
BATCH = 500

# Marks new input as routed, and returns the ids of that which no other worker has taken.
_Claim = Callable[[Transaction], Collection[int]]


class Router:
    """The worker's routing steps. Each returns whether more may be waiting."""

    def __init__(self, rt: Runtime) -> None:
        self._rt = rt
        self._subscribers = SubscriberCache()
        self._turns = Turns()

    def route_events(self) -> bool:
        """Routes a batch of new events."""
        with self._rt.db.read() as tx:
            new = events.unrouted(tx, BATCH)
            if not new:
                return False
            by_origin = defaultdict(list)
            for event in new:
                by_origin[Origin("event", event.type)].append(event)
            audience = self._subscribers.audience(tx, by_origin)
            round_ = self._match_new(tx, audience, by_origin, is_flood=len(new) == BATCH)
        serials = [event.serial for event in new]
        return self._store_new(round_, audience, lambda tx: events.claim(tx, serials), len(new))

    def route_signals(self) -> bool:
        """Routes a batch of new upstream outcomes."""
        with self._rt.db.read() as tx:
            new = signals.unrouted(tx, BATCH)
            if not new:
                return False
            audience = self._subscribers.audience(tx, {Origin(each.kind, each.topic) for each in new})
            wanted = [each for each in new if audience.of(Origin(each.kind, each.topic))]
            upstreams = rules.named(tx, (each.topic for each in wanted if each.kind == "rule"))
            by_origin = defaultdict(list)
            for signal in wanted:
                owner = upstreams[signal.topic].team if signal.kind == "rule" else None
                by_origin[Origin(signal.kind, signal.topic, owner)].append(signal)
            round_ = self._match_new(tx, audience, by_origin, is_flood=len(new) == BATCH)
        return self._store_new(round_, audience, lambda tx: signals.claim(tx, new), len(new))

    def _match_new(
        self, tx: Transaction, audience: Audience, by_origin: Mapping[Origin, Sequence[Item]], is_flood: bool
    ) -> Round:
        """Matches as much new input as fits in a round.

        In a flood it matches none, so that whatever came after the flood is reached as soon as possible.
        """
        round_ = Round(self._rt)
        chunks = list(cut_into_chunks(audience, by_origin, tx.now))
        if is_flood:
            round_.leave(chunks)
        else:
            round_.leave(round_.match(tx, sorted(chunks, key=lambda each: each.pairs)))
        return round_

    def _store_new(self, round_: Round, audience: Audience, claim: _Claim, size: int) -> bool:
        def store(tx: Transaction, singly: bool) -> bool:
            # A rule that moves takes a copy of its old team's backlog, and these chunks came too late for it.
            if round_.leftovers and audience.has_moved(tx):
                return True
            claimed = claim(tx)
            store_round(self._rt, tx, round_, lambda _, item: item in claimed, singly)
            return bool(claimed) and size == BATCH

        return write_or_split(self._rt, "route", store, Lock.ROUTING, shared=True)

    def route_backlog(self) -> bool:
        """Gives one round to the team whose last turn is the longest ago."""
        with self._rt.db.read() as tx:
            due = {queue: at for queue, at in granted_queues(tx, self._rt.catalog).items() if at <= tx.now}
            if not due:
                return False
            team = self._turns.take(each.team for each in due)
            queue = min((each for each in due if each.team == team), key=due.__getitem__)
            round_ = Round(self._rt)
            chunks = backlog.front(tx, queue, tx.now, round_.limit)
            audience = self._subscribers.audience(tx, {each.origin for each in chunks})
            untouched = {each.chunk.id for each in round_.match(tx, list(load_chunks(tx, audience, chunks)))}

        def store(tx: Transaction, singly: bool) -> bool:
            claimed = backlog.claim(tx, [each.id for each in chunks if each.id not in untouched])
            store_round(self._rt, tx, round_, lambda chunk, _: chunk.id in claimed, singly)
            if not backlog.front(tx, queue, tx.now, 1):
                router_caught_up(tx, team)
            # If another replica got there first, this one rests, so that the matching is not all done twice.
            return bool(claimed) or len(due) > 1

        return write_or_split(self._rt, "route", store, Lock.ROUTING, shared=True)

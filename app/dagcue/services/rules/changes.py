"""Works out what an edit does to each rule, and what must follow. `rules.commit` then stores that."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from dagcue.core.access import Actor, Catalog
from dagcue.core.conditions.event import Events
from dagcue.core.documents.read import compact_json, to_json
from dagcue.core.errors import Conflict, Forbidden, Invalid
from dagcue.core.lineage.links import dag_subscriptions
from dagcue.core.rules import zone_changes
from dagcue.core.rules.matching import matchers, subscriptions
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.schema import calendar_name
from dagcue.core.rules.stored import StoredRule
from dagcue.core.rules.subscribers import event_filters
from dagcue.core.rules.zone_changes import ZoneChange
from dagcue.core.time.catch_up import ran_out_of_periods
from dagcue.core.time.instant import MICROSECOND
from dagcue.core.time.partition import Grain
from dagcue.core.time.timeline import Timeline
from dagcue.services.alerts.tasks import task_subscriptions
from dagcue.services.rules.snapshot import Snapshot
from dagcue.services.rules.validate import Draft
from dagcue.store import decisions, member_lists
from dagcue.store.database import Transaction
from dagcue.store.follow_ups import Kind
from dagcue.store.subscriptions import Wanted


@dataclass(frozen=True)
class Change:
    """An edit of one rule that has not been stored yet."""

    # The stored rule of that name as the edit read it, even if it is deleted.
    old: StoredRule | None
    new: StoredRule
    # One of created, updated, unchanged and deleted, or `rescheduled` if only its calendar has changed.
    action: str
    # The note on the new version, if there is one.
    note: str = ""
    subscriptions: Wanted = field(default_factory=dict)
    # The detail of each follow-up that it needs.
    follow_ups: dict[Kind, Any] = field(default_factory=dict)
    # Whether it changes the partitions' bounds or the keys, which only a rule with no decisions may do.
    reshapes: bool = False
    changes_zone: bool = False

    @property
    def before(self) -> StoredRule | None:
        """The rule before the edit, unless the edit creates it."""
        return self.old if self.old and not self.old.deleted_at else None

    @property
    def moves(self) -> bool:
        return self.old is not None and self.old.team != self.new.team


def plan_save(
    catalog: Catalog, seen: Snapshot, actor: Actor, draft: Draft, note: str | None = None
) -> Change:
    """Plans a draft as the rule's next version. One that equals the current document changes nothing."""
    rule, old, now = draft.rule, draft.existing, seen.tx.now
    live = old if old and not old.deleted_at else None
    if old:
        _check_replaceable(seen, actor, old, rule)
    changes_zone = old is not None and old.rule.timeline.zone != rule.timeline.zone
    if live and _same_json(live.fields, draft.document):
        return Change(live, live, "unchanged")
    new = replace(
        old or StoredRule.blank(rule.name, now),
        team=rule.team,
        version=old.version + 1 if old else 1,
        document=compact_json(draft.document),
        calendar_name=calendar_name(draft.document),
        calendar=draft.calendar,
        next_tick_at=next_tick(rule.timeline, live, now),
        deleted_at=None,
    )
    action = "updated" if live else "created"
    return Change(
        old,
        with_zone_change(seen.tx, old, new) if old and changes_zone else new,
        action,
        note or f"{action.capitalize()}.",
        subscriptions_of(rule),
        dict(_follow_ups(catalog, old, new, rule)),
        reshapes=bool(old and _changed_shape(old.rule, rule)),
        changes_zone=changes_zone,
    )


def plan_deletion(seen: Snapshot, actor: Actor, old: StoredRule) -> Change:
    """Plans to mark a rule as deleted and cancel its unsent decisions. Runs in Airflow are still followed."""
    follow_ups: dict[Kind, Any] = {Kind.WITHDRAW: f"The rule was deleted by {actor.name}."}
    if old.rule.deadlines:
        follow_ups[Kind.RETIME] = _as_detail(old)
    return Change(
        old, replace(old, deleted_at=seen.tx.now, next_tick_at=None), "deleted", follow_ups=follow_ups
    )


def plan_calendar_change(catalog: Catalog, old: StoredRule, calendar: str | None, now: datetime) -> Change:
    """Plans to give a rule the new text of its calendar."""
    rule = replace(old, calendar=calendar).rule
    new = replace(old, calendar=calendar, next_tick_at=next_tick(rule.timeline, old, now))
    follow_ups = dict(_follow_ups(catalog, old, new, rule))
    if _places_by_calendar(rule):
        follow_ups.pop(Kind.REINDEX, None)
        follow_ups[Kind.REPLACE] = catalog.team(old.team).events
    return Change(old, new, "rescheduled", subscriptions=subscriptions_of(rule), follow_ups=follow_ups)


def subscriptions_of(rule: Rule) -> Wanted:
    filters = event_filters(rule)
    wanted = subscriptions(rule) | task_subscriptions(rule) | dag_subscriptions(rule)
    return {each: filters[each.topic] if each.kind == "event" else None for each in wanted}


def next_tick(timeline: Timeline, live: StoredRule | None, now: datetime) -> datetime | None:
    """Returns the rule's next tick after an edit.

    Ticks that were already overdue, as after a pause, stay due, and so do those that a calendar had no
    periods for. No other tick in the past opens.
    """
    after = min(now, live.next_tick_at - MICROSECOND) if live and live.next_tick_at else now
    if live and live.next_tick_at is None and ran_out_of_periods(live.rule.timeline):
        last = next(live.rule.timeline.ticks_before(now), None)
        after = max(last.at, live.created_at) if last else now
    return next((tick.at for tick in timeline.ticks(after)), None)


def with_zone_change(tx: Transaction, old: StoredRule, new: StoredRule) -> StoredRule:
    """Records a change of time zone in the new rule, if the old one has opened any partition."""
    if (until := decisions.opened_until(tx, old.name)) is None:
        return new
    change = ZoneChange(old.fields.get("timezone") or "UTC", tx.now, until)
    changes = zone_changes.with_change(zone_changes.from_json(old.zone_changes), change)
    return replace(new, zone_changes=zone_changes.to_json(changes))


def _same_json(one: Any, other: Any) -> bool:
    """Compares two documents as JSON, because `==` treats true and 1 as the same."""
    return to_json(one, sort_keys=True) == to_json(other, sort_keys=True)


def _changed_shape(old: Rule, new: Rule) -> str | None:
    """Returns the field that has changed in a way that no existing decision could follow."""
    for name in ("grain", "week_start", "year_start"):
        if getattr(old.timeline, name) != getattr(new.timeline, name):
            return f"partition.{name}"
    if old.timeline.periods and old.timeline.periods.changed_in(new.timeline.periods):
        return "partition.calendar"
    return "for_each.keys" if old.keys != new.keys else None


def has_opened(tx: Transaction, rule: str) -> bool:
    """Says whether a rule has decisions, or members that are about to get theirs."""
    return decisions.exist_for(tx, rule) or member_lists.any_opening(tx, rule)


def _check_replaceable(seen: Snapshot, actor: Actor, old: StoredRule, rule: Rule) -> None:
    """Raises unless the actor may replace the old rule, and the partitions of its decisions stay valid."""
    if not actor.sees(old.team) or (old.deleted_at and old.team != rule.team and not actor.is_admin):
        raise Conflict(f"The name '{rule.name}' belongs to another team. Choose another, or ask an admin.")
    if old.team != rule.team and not actor.is_admin:
        raise Forbidden("Only an admin can move a rule to another team.")
    shape = _changed_shape(old.rule, rule)
    if shape and has_opened(seen.tx, rule.name):
        message = f"This cannot change once '{rule.name}' has decisions. Save the rule under a new name."
        raise Invalid({shape: message})


def _follow_ups(
    catalog: Catalog, old: StoredRule | None, new: StoredRule, rule: Rule
) -> Iterator[tuple[Kind, Any]]:
    """Yields the kind and detail of each follow-up that a saved rule needs. `rule` is `new`, parsed."""
    live = old.rule if old and not old.deleted_at else None
    if old and old.team != new.team:
        yield Kind.MOVE, None
    if old:
        yield Kind.RECONSIDER, None
    if rule.deadlines or (live and live.deadlines):
        yield Kind.RETIME, _as_detail(old) if old and live else None
    # An event condition is new or matches differently, or the new team may be granted more.
    if matchers(rule) - (matchers(live) if live and live.team == rule.team else set()):
        yield Kind.REINDEX, catalog.team(rule.team).events


def _as_detail(stored: StoredRule) -> dict[str, Any]:
    return {"document": stored.document, "calendar": stored.calendar}


def _places_by_calendar(rule: Rule) -> bool:
    """Says whether the partition that an event counts for can depend on the working days or the periods."""
    conditions = [each for each in rule.named.values() if isinstance(each, Events)]
    timeline = rule.timeline
    by_grain = timeline.grain in (Grain.TICK, Grain.PERIOD)
    return any(timeline.offset or each.shift or by_grain for each in conditions)

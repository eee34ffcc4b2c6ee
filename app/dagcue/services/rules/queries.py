"""Reads rules and their versions for the API and the console."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from more_itertools import map_reduce

from dagcue.core.access import Actor
from dagcue.core.conditions.rule import UpstreamRule
from dagcue.core.documents.read import from_json
from dagcue.core.listing import Page, Paging, RuleFilter
from dagcue.core.rules.alert_validation import alert_warnings
from dagcue.core.rules.member_validation import roll_up_warning
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.stored import StoredRule
from dagcue.core.rules.summary import summary
from dagcue.core.rules.warnings import dag_warnings, rule_warnings
from dagcue.core.time.stops import StopView
from dagcue.services.alerts.rule_faults import fault_warnings
from dagcue.services.rules.edit import visible_rule
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import member_standings, rules
from dagcue.store.rules import Version

# How long a request waits for Airflow to describe a DAG.
_AIRFLOW_TIMEOUT_SECONDS = 3


@dataclass(frozen=True)
class RuleView:
    """A rule's document, with the read-only fields that are shown beside it."""

    document: dict[str, Any]
    version: int
    paused: bool
    summary: str
    next_tick_at: datetime | None
    warnings: list[str]
    paused_until: datetime | None
    pauses: list[StopView]


def warnings_for(rt: Runtime, rule: Rule, *, ask_airflow: bool = True) -> list[str]:
    """Returns the warnings for a rule, including any grants that it lacks and the state of its DAGs.

    Without `ask_airflow`, it makes no call and uses only what is cached about those DAGs.
    """
    grant_errors = [message for _, message in rule.grant_errors(rt.catalog, rule.team)]
    found = [*grant_errors, *rule_warnings(rule, rt.db.now()), *alert_warnings(rule, rt.catalog)]
    found += _roll_up_warnings(rt, [rule])[rule.name]
    if rule.airflow and not grant_errors and (airflow := rt.airflows.get(rule.airflow)):
        names = list(dict.fromkeys(rule.dags.values()))
        if ask_airflow:
            found += dag_warnings(rule, airflow.describe(names, _AIRFLOW_TIMEOUT_SECONDS))
        else:
            found += dag_warnings(rule, airflow.recently_described(names))
    return found


def warnings_for_all(rt: Runtime, saved: Sequence[StoredRule]) -> dict[str, list[str]]:
    """Returns the warnings of validated rules by name. It waits for each Airflow only once."""
    dags: dict[str, set[str]] = defaultdict(set)
    many = [each.rule for each in saved]
    for airflow, dag in (target for rule in many for target in rule.targets):
        dags[airflow].add(dag)
    described = {
        name: rt.airflows[name].describe(wanted, _AIRFLOW_TIMEOUT_SECONDS) for name, wanted in dags.items()
    }
    of_roll_ups = _roll_up_warnings(rt, many)
    return {
        rule.name: [
            *stored.zone_warnings(rt.db.now()),
            *rule_warnings(rule, rt.db.now()),
            *alert_warnings(rule, rt.catalog),
            *of_roll_ups[rule.name],
            *dag_warnings(rule, {dag: described[airflow][dag] for airflow, dag in rule.targets}),
        ]
        for stored, rule in zip(saved, many, strict=True)
    }


def _roll_up_warnings(rt: Runtime, many: Sequence[Rule]) -> dict[str, list[str]]:
    """Returns each rule's warnings about the upstreams that it rolls up."""
    found: dict[str, list[str]] = defaultdict(list)
    waits = [(rule, each) for rule in many for each in rule.named.values() if isinstance(each, UpstreamRule)]
    if not waits:
        return found
    with rt.db.read() as tx:
        upstreams = rules.named(tx, {condition.rule for _, condition in waits})
    for rule, condition in waits:
        upstream = upstreams.get(condition.rule)
        if not upstream or not rt.catalog.may_wait_on(rule.team, upstream.name, upstream.team):
            continue
        if warning := roll_up_warning(rule, condition, upstream.rule):
            found[rule.name].append(warning)
    return found


def _trouble_warnings(rt: Runtime, stored: Sequence[StoredRule]) -> dict[str, list[str]]:
    """Returns each rule's warnings about its faults, and about lists of members that have not opened."""
    found = fault_warnings(rt, stored)
    if listing := [each.name for each in stored if each.rule.lists_members]:
        with rt.db.read() as tx:
            unopened = member_standings.unopened_lists(tx, listing)
        for name, lists in map_reduce(unopened, lambda each: each.rule).items():
            found[name] += [f"{each.partition.key} has not opened. {each.message}" for each in lists[-3:]]
    return found


def rule_view(rt: Runtime, stored: StoredRule) -> RuleView:
    return _view(rt, stored, _trouble_warnings(rt, [stored])[stored.name], ask_airflow=True)


def _view(rt: Runtime, stored: StoredRule, faults: list[str], *, ask_airflow: bool) -> RuleView:
    rule, now = stored.rule, rt.db.now()
    pause = stored.pause(now)
    paused, until = pause is not None, pause.ends_at if pause else None
    next_tick_at = None if paused else stored.next_tick_at
    found = faults + stored.zone_warnings(now) + warnings_for(rt, rule, ask_airflow=ask_airflow)
    pauses = stored.stops.listed(now)
    return RuleView(stored.fields, stored.version, paused, summary(rule), next_tick_at, found, until, pauses)


def get_rule(rt: Runtime, actor: Actor, name: str) -> RuleView:
    with rt.db.read() as tx:
        stored = visible_rule(tx, actor, name)
    return rule_view(rt, stored)


def list_rules(rt: Runtime, actor: Actor, wanted: RuleFilter, paging: Paging) -> Page[RuleView]:
    with rt.db.read() as tx:
        page = rules.listing(tx, wanted, actor.scope, paging)
    faults = _trouble_warnings(rt, page.items)
    return Page([_view(rt, each, faults[each.name], ask_airflow=False) for each in page.items], page.next)


def list_versions(rt: Runtime, actor: Actor, name: str, paging: Paging) -> Page[Version]:
    """Returns a page of a rule's versions, without those from when it belonged to a hidden team."""
    with rt.db.read() as tx:
        visible_rule(tx, actor, name)
        page = rules.versions_of(tx, name, paging)
    return replace(page, items=[each for each in page.items if actor.sees(from_json(each.document)["team"])])

"""The metrics of the whole installation, as one caller may see them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from math import inf
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.core import Metric as Family
from prometheus_client.utils import floatToGoString

from dagcue.core.access import Actor, matches_any
from dagcue.core.states import State
from dagcue.services.operations.retention import KINDS
from dagcue.services.runtime import meter
from dagcue.services.runtime.meter import SUM, Metric
from dagcue.services.runtime.metrics import BEAT_EVERY
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import airflows, alerts, gauge_counts, metrics, next_due
from dagcue.store.database import Transaction
from dagcue.store.metrics import Key
from dagcue.store.wakeups import Work

# Stands for the sources or Airflows that the caller's teams are not granted. No entry can have this name.
OTHER = "(other)"

# By stored label value, the one to show. What has left the operator's file is not among them.
Labels = Mapping[str, str]


def scrape(rt: Runtime, actor: Actor) -> list[Family]:
    rt.meter.flush()
    sources = _shown(rt.catalog.sources, rt.catalog.granted(actor, "sources"))
    airflows = _shown(rt.airflows, rt.catalog.granted(actor, "airflow"))
    labels: dict[Metric, Labels] = {
        meter.CHANGES: _plain(list(State)),
        meter.EVENT_TO_LAUNCH: _plain([""]),
        meter.READY_TO_LAUNCH: _plain([""]),
        meter.SCHEDULE_LAG: _plain([""]),
        meter.RUN_DURATION: _plain([State.SUCCEEDED, State.FAILED, State.CANCELLED]),
        meter.SOURCE_CALLS: sources,
        meter.SOURCE_ERRORS: sources,
        meter.AIRFLOW_CALLS: airflows,
        meter.AIRFLOW_ERRORS: airflows,
        meter.PRUNED: _plain(KINDS),
    }
    with rt.db.read() as tx:
        totals = metrics.totals(tx)
        gauges = [*_decisions(tx), *_workers(tx), *_backlog(tx), _overdue(rt, tx), _holds(tx, airflows)]
    return gauges + [_accumulated(metric, shown, totals) for metric, shown in labels.items()]


def _plain(values: Collection[str]) -> Labels:
    return {value: str(value) for value in values}


def _shown(names: Collection[str], granted: list[str]) -> Labels:
    return {name: name if matches_any(name, granted) else OTHER for name in names}


def _accumulated(metric: Metric, shown: Labels, totals: Mapping[Key, float]) -> Family:
    # Every series starts at zero: Prometheus would not count the step from no series to 1.
    series: dict[str, dict[str, float]] = {label: defaultdict(float) for label in shown.values()}
    for (name, label, part), value in totals.items():
        if name == metric.name and label in shown:
            series[shown[label]][part] += value
    names = [metric.label] if metric.label else []
    if not metric.bounds:
        counter = CounterMetricFamily(metric.name, metric.help, labels=names)
        for label, parts in series.items():
            counter.add_metric([label], parts[SUM])
        return counter
    histogram = HistogramMetricFamily(metric.name, metric.help, labels=names)
    for label, parts in series.items():
        total = parts.pop(SUM, 0)
        buckets = [
            (floatToGoString(bound), sum(count for own, count in parts.items() if float(own) <= bound))  # type: ignore[no-untyped-call]
            for bound in (*metric.bounds, inf)
        ]
        histogram.add_metric([label] * len(names), buckets, total)
    return histogram


def _gauge(name: str, meaning: str, labels: list[str], values: Mapping[Any, float]) -> Family:
    gauge = GaugeMetricFamily(name, meaning, labels=labels)
    for key, value in values.items():
        gauge.add_metric(list(map(str, key)), value)
    return gauge


def _decisions(tx: Transaction) -> Iterator[Family]:
    by_state, by_reason = gauge_counts.ended(tx), gauge_counts.open_by_reason(tx)
    for (state, _), count in by_reason.items():
        by_state[state] += count
    every = {(state,): by_state[state] for state in State}
    yield _gauge("dagcue_decisions", "Decisions in each state.", ["state"], every)
    meaning = "Waiting, ready and launched decisions, by reason code."
    yield _gauge("dagcue_open_decisions", meaning, ["state", "reason"], by_reason)


def _age(tx: Transaction, at: datetime | None) -> float:
    return max((tx.now - at).total_seconds(), 0) if at else 0


def _backlog(tx: Transaction) -> Iterator[Family]:
    meaning = "Alerts still to be delivered, once for each channel that lacks one."
    yield GaugeMetricFamily("dagcue_alert_backlog", meaning, alerts.backlog(tx))
    age = _age(tx, gauge_counts.oldest_undelivered(tx))
    yield GaugeMetricFamily("dagcue_alert_backlog_age_seconds", "Since the oldest of them was raised.", age)


def _workers(tx: Transaction) -> Iterator[Family]:
    ages = [_age(tx, at) for at in metrics.beats(tx)]
    yield GaugeMetricFamily(
        "dagcue_worker_heartbeat_age_seconds",
        "Since the last heartbeat of any worker; +Inf if there has been none.",
        min(ages, default=inf),
    )
    alive = sum(age <= 3 * BEAT_EVERY.total_seconds() for age in ages)
    yield GaugeMetricFamily("dagcue_workers", "Workers with a heartbeat in the last 30 seconds.", alive)


def _overdue(rt: Runtime, tx: Transaction) -> Family:
    due = next_due.next_due(tx, rt.airflows)
    topics = Work.ROUTE, Work.CHECK, Work.LAUNCH, Work.FOLLOW, Work.ALERT
    times = {"tick": gauge_counts.next_tick(tx)} | {str(topic): due.get(topic) for topic in topics}
    late = {(work,): _age(tx, at) for work, at in times.items()}
    meaning = "How long the oldest due work of each kind has been waiting for a worker."
    return _gauge("dagcue_overdue_seconds", meaning, ["work"], late)


def _holds(tx: Transaction, shown: Labels) -> Family:
    held: Counter[tuple[str, ...]] = Counter()
    for name, label in shown.items():
        held[label,] |= airflows.get_state(tx, name).held
    return _gauge("dagcue_airflow_held", "1 while launches are on hold.", ["airflow"], held)

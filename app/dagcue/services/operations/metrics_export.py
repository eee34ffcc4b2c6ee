"""Builds the Prometheus metrics of the whole installation, with only the names that the caller may see."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import datetime
from math import inf
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.core import Metric as Family
from prometheus_client.utils import floatToGoString

from dagcue.core.access import Actor, matches_any
from dagcue.core.states import State
from dagcue.services.decisions.router_backlog import granted_queues
from dagcue.services.operations.retention import KINDS
from dagcue.services.queues.status import QueueStatus, queue_statuses, visible_queues
from dagcue.services.runtime import meter
from dagcue.services.runtime.meter import SUM, Metric
from dagcue.services.runtime.metrics import SILENT_AFTER
from dagcue.services.runtime.rollout import Rollout
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import airflows, alerts, gauge_counts, metrics, next_due
from dagcue.store.database import Transaction
from dagcue.store.metrics import Key
from dagcue.store.wakeups import Work

# The label for the sources or Airflows that the caller's teams may not use. It is not a valid name, so it
# cannot clash with a configured one.
OTHER = "(other)"

# Maps each stored label value to the value to show. A source or Airflow that is no longer configured has no
# entry, and is left out.
Labels = Mapping[str, str]


def scrape(rt: Runtime, actor: Actor) -> list[Family]:
    """Returns every metric, after flushing this process's own counts to the database."""
    rt.meter.flush()
    sources = _masked(rt.catalog.sources, rt.catalog.granted(actor, "sources"))
    airflows = _masked(rt.airflows, rt.catalog.granted(actor, "airflow"))
    queues = _masked(rt.queues, visible_queues(rt.settings, actor))
    labels: dict[Metric, Labels] = {
        meter.CHANGES: _unmasked(list(State)),
        meter.EVENT_TO_LAUNCH: _unmasked([""]),
        meter.READY_TO_LAUNCH: _unmasked([""]),
        meter.SCHEDULE_LAG: _unmasked([""]),
        meter.RUN_DURATION: _unmasked([State.SUCCEEDED, State.FAILED, State.CANCELLED]),
        meter.SOURCE_CALLS: sources,
        meter.SOURCE_ERRORS: sources,
        meter.AIRFLOW_CALLS: airflows,
        meter.AIRFLOW_ERRORS: airflows,
        meter.QUEUE_MESSAGES: queues,
        meter.CLOCK_STEPS: _unmasked([""]),
        meter.STRANDED: _unmasked([""]),
        meter.PRUNED: _unmasked(KINDS),
    }
    with rt.db.read() as tx:
        totals = metrics.totals(tx)
        gauges = [
            *_decision_gauges(tx),
            *_worker_gauges(tx),
            *_backlog_gauges(tx),
            _overdue_gauge(rt, tx),
            _hold_gauge(tx, airflows),
            *_queue_metrics(queue_statuses(tx, rt.settings, queues), queues),
        ]
    return gauges + [_counter_or_histogram(metric, shown, totals) for metric, shown in labels.items()]


def _unmasked(values: Collection[str]) -> Labels:
    """Shows each label value as it is."""
    return {value: str(value) for value in values}


def _masked(names: Collection[str], granted: list[str]) -> Labels:
    """Shows the names that match a granted glob, and `OTHER` in place of the rest."""
    return {name: name if matches_any(name, granted) else OTHER for name in names}


def _counter_or_histogram(metric: Metric, shown: Labels, totals: Mapping[Key, float]) -> Family:
    """Builds a counter or a histogram from the stored totals, adding up the series that share a label."""
    # Every series starts at zero, because Prometheus would not count the step from no series to 1.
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
            (floatToGoString(bound), sum(count for bucket, count in parts.items() if float(bucket) <= bound))  # type: ignore[no-untyped-call]
            for bound in (*metric.bounds, inf)
        ]
        histogram.add_metric([label] * len(names), buckets, total)
    return histogram


def _gauge(name: str, help_text: str, labels: list[str], values: Mapping[Any, float]) -> Family:
    gauge = GaugeMetricFamily(name, help_text, labels=labels)
    for key, value in values.items():
        gauge.add_metric(list(map(str, key)), value)
    return gauge


def _decision_gauges(tx: Transaction) -> Iterator[Family]:
    by_state, by_reason = gauge_counts.ended(tx), gauge_counts.open_by_reason(tx)
    for (state, _), count in by_reason.items():
        by_state[state] += count
    counts = {(state,): by_state[state] for state in State}
    yield _gauge("dagcue_decisions", "Decisions in each state.", ["state"], counts)
    help_text = "Waiting, ready and launched decisions, by reason code."
    yield _gauge("dagcue_open_decisions", help_text, ["state", "reason"], by_reason)


def _age(tx: Transaction, at: datetime | None) -> float:
    """Returns the seconds since `at`, or 0 if it is None or in the future."""
    return max((tx.now - at).total_seconds(), 0) if at else 0


def _backlog_gauges(tx: Transaction) -> Iterator[Family]:
    help_text = "Alerts still to be delivered, counted once for each channel."
    yield GaugeMetricFamily("dagcue_alert_backlog", help_text, alerts.backlog(tx))
    age = _age(tx, gauge_counts.oldest_undelivered(tx))
    yield GaugeMetricFamily(
        "dagcue_alert_backlog_age_seconds", "The age of the oldest undelivered alert.", age
    )


def _worker_gauges(tx: Transaction) -> Iterator[Family]:
    ages = [_age(tx, at) for at in metrics.beats(tx)]
    yield GaugeMetricFamily(
        "dagcue_worker_heartbeat_age_seconds",
        "The time since the last heartbeat of any worker; +Inf if there has been none.",
        min(ages, default=inf),
    )
    alive = sum(age <= SILENT_AFTER.total_seconds() for age in ages)
    yield GaugeMetricFamily("dagcue_workers", "Workers with a heartbeat in the last 30 seconds.", alive)
    help_text = "Different versions of dagcue.toml among the replicas."
    yield GaugeMetricFamily("dagcue_configurations", help_text, len(Rollout.read(tx).digests))


def _overdue_gauge(rt: Runtime, tx: Transaction) -> Family:
    due = next_due.next_due(tx, rt.airflows)
    if backlog_times := granted_queues(tx, rt.catalog).values():
        due[Work.ROUTE] = min(*backlog_times, due.get(Work.ROUTE, tx.now))
    kinds = Work.ROUTE, Work.CHECK, Work.LAUNCH, Work.FOLLOW, Work.ALERT
    times = {"tick": gauge_counts.next_tick(tx)} | {str(work): due.get(work) for work in kinds}
    late = {(work,): _age(tx, at) for work, at in times.items()}
    help_text = "How long the oldest due work of each kind has been waiting for a worker."
    return _gauge("dagcue_overdue_seconds", help_text, ["work"], late)


def _hold_gauge(tx: Transaction, shown: Labels) -> Family:
    held: Counter[tuple[str, ...]] = Counter()
    for name, label in shown.items():
        held[label,] |= bool(airflows.get_state(tx, name).stops.in_force(tx.now))
    return _gauge("dagcue_airflow_held", "1 while launches are on hold.", ["airflow"], held)


def _queue_metrics(statuses: list[QueueStatus], shown: Labels) -> Iterator[Family]:
    def by_label(measure: Callable[[QueueStatus], int]) -> Counter[tuple[str]]:
        totals: Counter[tuple[str]] = Counter()
        for status in statuses:
            totals[shown[status.name],] += measure(status)
        return totals

    lag = by_label(lambda it: it.lag or 0)
    yield _gauge("dagcue_queue_lag", "Messages not yet acknowledged, as last measured.", ["queue"], lag)
    failing = by_label(lambda it: it.error is not None)
    yield _gauge("dagcue_queue_failing", "1 while the queue cannot be read.", ["queue"], failing)
    letters = by_label(lambda it: it.dead_letters)
    yield _gauge("dagcue_queue_dead_letters", "Messages that could not be read.", ["queue"], letters)
    help_text = "Dead letters that were dropped to keep within the limit."
    dropped = CounterMetricFamily("dagcue_queue_dropped_total", help_text, labels=["queue"])
    for label, count in by_label(lambda it: it.dropped).items():
        dropped.add_metric(label, count)
    yield dropped

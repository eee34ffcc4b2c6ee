"""OpenLineage run events: one of ours for each dataset that the run writes."""

from collections.abc import Iterator
from datetime import time, timedelta
from typing import Any

from dagcue.core.documents.read import storable
from dagcue.core.errors import Invalid, TooLarge
from dagcue.core.event import Incoming
from dagcue.core.hooks.base import CANCELLED, FAILURE, SUCCESS, Delivery, Format, Memo, Reading
from dagcue.core.hooks.payloads import at, count_at, parse_object, required_text, text_at, time_at
from dagcue.core.hooks.sanitize import MAX_EVENTS, joined, shortened
from dagcue.core.hooks.signatures import TOKEN
from dagcue.core.time.date_parsing import TimeError, parse_date_text
from dagcue.core.time.instant import format_instant

_OUTCOMES = {"COMPLETE": SUCCESS, "FAIL": FAILURE, "ABORT": CANCELLED}
# The kind of memo, by run id, that holds what a run's events have said so far.
_RUN = "run"
_RUN_LASTS = timedelta(days=7)
# A job's name is repeated for each of its datasets, and a dataset's is remembered.
_LONGEST_NAME = 1000
_NOMINAL = {"nominal_time": "nominalStartTime", "nominal_end_time": "nominalEndTime"}
_NO_DATASET = {"namespace": None, "name": None, "row_count": None, "size": None}


def _read(delivery: Delivery) -> Reading:
    body = parse_object(delivery.body)
    if "run" not in body and ("job" in body or "dataset" in body):
        # It describes a job or a dataset, and nothing has happened.
        return Reading()
    run = shortened(storable(required_text(body, "run", "runId")))
    kind = shortened(text_at(body, "eventType") or "OTHER")
    earlier = delivery.recall(_RUN, run) or {"nominal": {}, "outputs": {}}
    # A producer need not repeat what it has said: the nominal time is often on START alone.
    facts = {"nominal": _nominal(body) or earlier["nominal"], "outputs": _outputs(body, earlier["outputs"])}
    is_news = kind not in _OUTCOMES and facts != earlier
    return Reading(
        _events(body, kind, run, facts), memo=Memo(_RUN, run, facts, _RUN_LASTS) if is_news else None
    )


def _nominal(body: dict[str, Any]) -> dict[str, str]:
    facet = at(body, "run", "facets", "nominalTime")
    given = {ours: text_at(facet, theirs) for ours, theirs in _NOMINAL.items()}
    return {ours: text for ours, text in given.items() if text}


def _outputs(body: dict[str, Any], earlier: dict[str, Any]) -> dict[str, Any]:
    outputs = dict(earlier)
    for each in given if isinstance(given := body.get("outputs"), list) else ():
        namespace, name = _name(each, "namespace"), shortened(required_text(each, "name"), _LONGEST_NAME)
        key, statistics = joined(namespace, name), at(each, "outputFacets", "outputStatistics")
        counts = {"row_count": count_at(statistics, "rowCount"), "size": count_at(statistics, "size")}
        known = outputs.get(key, _NO_DATASET | {"namespace": namespace, "name": name})
        outputs[key] = known | {field: count for field, count in counts.items() if count is not None}
        if len(outputs) > MAX_EVENTS:
            raise TooLarge(f"A run may have {MAX_EVENTS:,} output datasets at most.")
    return outputs


def _name(value: Any, *keys: str) -> str | None:
    return (name := text_at(value, *keys)) and shortened(name, _LONGEST_NAME)


def _events(body: dict[str, Any], kind: str, run: str, facts: dict[str, Any]) -> Iterator[Incoming]:
    nominal = dict.fromkeys(_NOMINAL) | facts["nominal"]
    job = {"job": _name(body, "job", "name"), "job_namespace": _name(body, "job", "namespace"), "run_id": run}
    shared = nominal | job | {"outcome": _OUTCOMES.get(kind)}
    partition, sent_at = _partition(*nominal.values()), time_at(body, "eventTime")
    for dataset in facts["outputs"].values() or [_NO_DATASET]:
        name = joined(
            run, format_instant(sent_at) if sent_at else None, dataset["namespace"], dataset["name"]
        )
        yield Incoming(kind, name, partition, sent_at, dataset | shared)


def _partition(start: str | None, end: str | None) -> str | None:
    """A run from midnight to midnight is for a date, whatever the rule's zone. As an instant, midnight UTC
    would be the day before anywhere in the Americas."""
    try:
        first, last = (parse_date_text(each) if each else None for each in (start, end))
    except TimeError as error:
        raise Invalid({"run.facets.nominalTime": str(error)}) from None
    if first and last and first.clock == last.clock == time() and first.first < last.first:
        return first.first.isoformat()
    return start


FORMAT = Format(TOKEN, _read)

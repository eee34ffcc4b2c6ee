"""Rewrites a sensor's templated path or query in a rule's words. A rewriting must fit every run tried."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta
from functools import partial

from dagcue.advisor.importer.jinja import DS, ISO, STR, Moment
from dagcue.advisor.importer.layout import Layout
from dagcue.advisor.importer.values import Untranslatable
from dagcue.core.expressions.evaluate import ExpressionError, compile_expression
from dagcue.core.time.alignment import bounds
from dagcue.core.time.partition import Grain, Partition

_TYPED_LITERAL = re.compile(r"\b(date|timestamptz|timestamp)\s*\Z", re.IGNORECASE)


def as_template(parts: list[str | Moment], layout: Layout, escape: Callable[[str], str] = str) -> str:
    return "".join(
        escape(it) if isinstance(it, str) else f"{{{{ {_expression(it, layout)} }}}}" for it in parts
    )


def _expression(moment: Moment, layout: Layout) -> str:
    for text in _expressions(moment, layout):
        try:
            evaluate = compile_expression(text).evaluate
            if all(evaluate(_scope(it, layout)) == moment.text(run) for run, it in layout.runs):
                return text
        except ExpressionError:
            continue
    raise Untranslatable(f"no expression on the partition always gives {moment.source}")


def _scope(partition: Partition, layout: Layout) -> dict[str, dict[str, str]]:
    start, end = (edge.astimezone(layout.timeline.zone).isoformat() for edge in bounds(partition))
    return {"partition": {"key": partition.key, "start": start, "end": end}}


def _expressions(moment: Moment, layout: Layout) -> Iterator[str]:
    """The simplest first."""
    run, partition = layout.runs[0]
    at, zone = moment.of(run), layout.timeline.zone
    edges = dict(zip(("partition.start", "partition.end"), bounds(partition), strict=True))
    nearest = sorted(edges, key=lambda name: abs(edges[name] - at))
    if layout.timeline.grain in (Grain.DAY, Grain.WEEK):
        day = _moved("add_days", "partition.key", (at.date() - date.fromisoformat(partition.key)).days)
        yield day if moment.format == DS else f"format_date({day}, {moment.format!r})"
    for name in nearest if layout.is_dated else ():
        days = (at.date() - edges[name].astimezone(zone).date()).days
        yield f"format_date({_moved('add_days', name, days)}, {moment.format!r})"
    for name in nearest:
        hours = (at - edges[name]) / timedelta(hours=1)
        yield f"format_date({_moved('add_hours', name, hours)}, {moment.format!r}, {moment.zone!r})"


def _moved(function: str, name: str, by: float) -> str:
    return f"{function}({name}, {by:.10g})" if by else name


def as_query(parts: list[str | Moment], layout: Layout) -> tuple[str, int]:
    """The query with binds in place of its quoted dates, and the `shift` that makes them those dates."""
    moments = [part for part in parts if isinstance(part, Moment)]
    texts = [part for part in parts if isinstance(part, str)]
    for shift in _shifts(moments, layout):
        binds = [bind for moment in moments if (bind := _bind(moment, layout, shift))]
        if len(binds) == len(moments):
            return _spliced(texts, moments, binds), shift
    named = " and ".join(dict.fromkeys(moment.source for moment in moments))
    raise Untranslatable(f"a rule's query has only :partition, :start and :end, which do not give {named}")


def _shifts(moments: list[Moment], layout: Layout) -> Iterator[int]:
    yield 0
    for moment in moments[:2]:
        if shift := layout.shift_to([_instant_shown(moment, moment.of(run)) for run, _ in layout.runs]):
            yield shift


def _instant_shown(moment: Moment, at: datetime) -> datetime:
    return at if moment.format in (ISO, STR) else at.replace(tzinfo=UTC)


def _bind(moment: Moment, layout: Layout, shift: int) -> str | None:
    for bind, value in _binds(moment, layout):
        if all(value(layout.timeline.shift(it, shift)) == moment.text(run) for run, it in layout.runs):
            return bind
    return None


def _binds(moment: Moment, layout: Layout) -> Iterator[tuple[str, Callable[[Partition], str | None]]]:
    def edge(index: int, partition: Partition) -> str | None:
        at = bounds(partition)[index]
        if moment.format in (ISO, STR):
            return at.astimezone(UTC).strftime(moment.format)
        # A date stands for its midnight, and a time without an offset is in the rule's zone.
        local = at.astimezone(layout.timeline.zone)
        is_whole = moment.format == "%Y-%m-%d %H:%M:%S" or (moment.format == DS and layout.is_dated)
        return local.strftime(moment.format) if moment.format and is_whole else None

    if layout.is_dated:
        yield ":partition", lambda partition: partition.key
        yield "REPLACE(:partition, '-', '')", lambda partition: partition.key.replace("-", "")
    yield ":start", partial(edge, 0)
    yield ":end", partial(edge, 1)


def _spliced(texts: list[str], moments: list[Moment], binds: list[str]) -> str:
    query = texts[0]
    for moment, bind, after in zip(moments, binds, texts[1:], strict=True):
        if not (query.endswith("'") and after.startswith("'")):
            raise Untranslatable(
                f"{moment.source} is not a whole quoted value, and a rule's query is no template"
            )
        query = query[:-1]
        if typed := _TYPED_LITERAL.search(query):
            query = query[: typed.start()]
            bind = (
                f"CAST({bind} AS {typed[1].upper()})" if bind.startswith((":partition", "REPLACE")) else bind
            )
        query += bind + after[1:]
    return query

"""Rewrites a sensor's templated path or query for a rule.

A rewrite is accepted only if it gives the same value as the original for every sample run.
"""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta
from functools import partial

from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.schedules.layout import Layout
from dagcue.advisor.importer.templates.jinja import DS, ISO, STR, Moment
from dagcue.advisor.importer.values import Untranslatable
from dagcue.core.expressions.evaluate import ExpressionError, compile_expression
from dagcue.core.time.alignment import bounds
from dagcue.core.time.partition import Grain, Partition

_TYPED_LITERAL = re.compile(r"\b(date|timestamptz|timestamp)\s*\Z", re.IGNORECASE)


def as_template(parts: list[str | Moment], layout: Layout, escape: Callable[[str], str] = str) -> str:
    """Returns a parsed Jinja template as a rule's template, applying `escape` to its literal text."""
    return "".join(
        escape(part) if isinstance(part, str) else f"{{{{ {_find_expression(part, layout)} }}}}"
        for part in parts
    )


def _find_expression(moment: Moment, layout: Layout) -> str:
    """Returns the simplest expression on the partition that gives the moment's text for every run."""
    for text in _candidate_expressions(moment, layout):
        try:
            evaluate = compile_expression(text).evaluate
            if all(evaluate(_scope(partition, layout)) == moment.text(run) for run, partition in layout.runs):
                return text
        except ExpressionError:
            continue
    raise Untranslatable(f"no expression on the partition always gives {moment.source}", Cause.DATES)


def _scope(partition: Partition, layout: Layout) -> dict[str, dict[str, str]]:
    start, end = (edge.astimezone(layout.timeline.zone).isoformat() for edge in bounds(partition))
    return {"partition": {"key": partition.key, "start": start, "end": end}}


def _candidate_expressions(moment: Moment, layout: Layout) -> Iterator[str]:
    """Yields the expressions that may give the moment's text, simplest first."""
    run, partition = layout.runs[0]
    at, zone = moment.time_for(run), layout.timeline.zone
    edges = dict(zip(("partition.start", "partition.end"), bounds(partition), strict=True))
    nearest = sorted(edges, key=lambda name: abs(edges[name] - at))
    if layout.timeline.grain in (Grain.DAY, Grain.WEEK):
        day = _offset_call("add_days", "partition.key", (at.date() - date.fromisoformat(partition.key)).days)
        yield day if moment.format == DS else f"format_date({day}, {moment.format!r})"
    for name in nearest if layout.is_dated else ():
        days = (at.date() - edges[name].astimezone(zone).date()).days
        yield f"format_date({_offset_call('add_days', name, days)}, {moment.format!r})"
    for name in nearest:
        hours = (at - edges[name]) / timedelta(hours=1)
        yield f"format_date({_offset_call('add_hours', name, hours)}, {moment.format!r}, {moment.zone!r})"


def _offset_call(function: str, name: str, by: float) -> str:
    return f"{function}({name}, {by:.10g})" if by else name


def as_query(parts: list[str | Moment], layout: Layout) -> tuple[str, int]:
    """Returns the query with bind parameters for its quoted dates, and the `shift` that they need."""
    moments = [part for part in parts if isinstance(part, Moment)]
    texts = [part for part in parts if isinstance(part, str)]
    for shift in candidate_shifts(moments, layout):
        binds = [bind for moment in moments if (bind := _find_bind(moment, layout, shift))]
        if len(binds) == len(moments):
            return _splice_binds(texts, moments, binds), shift
    named = " and ".join(dict.fromkeys(moment.source for moment in moments))
    raise Untranslatable(
        f"a rule's query has only :partition, :start and :end, which do not give {named}", Cause.DATES
    )


def candidate_shifts(moments: list[Moment], layout: Layout) -> Iterator[int]:
    """Yields the shifts to try: none, then those that lead to the partitions of the first two dates."""
    yield 0
    for moment in moments[:2]:
        if shift := layout.shift_to([_instant_shown(moment, moment.time_for(run)) for run, _ in layout.runs]):
            yield shift


def _instant_shown(moment: Moment, at: datetime) -> datetime:
    """Returns the instant that a moment's text shows, reading text without an offset as UTC."""
    return at if moment.format in (ISO, STR) else at.replace(tzinfo=UTC)


def _find_bind(moment: Moment, layout: Layout, shift: int) -> str | None:
    """Returns the SQL that equals the moment's text for every run under this shift, or None."""
    for bind, value in _candidate_binds(moment, layout):
        if all(
            value(layout.timeline.shift(partition, shift)) == moment.text(run)
            for run, partition in layout.runs
        ):
            return bind
    return None


def _candidate_binds(
    moment: Moment, layout: Layout
) -> Iterator[tuple[str, Callable[[Partition], str | None]]]:
    """Yields each SQL expression that may replace a date, with a function for its text in a partition."""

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


def _splice_binds(texts: list[str], moments: list[Moment], binds: list[str]) -> str:
    """Joins the query's pieces, replacing each quoted date and its quotes with the matching bind."""
    query = texts[0]
    for moment, bind, after in zip(moments, binds, texts[1:], strict=True):
        if not (query.endswith("'") and after.startswith("'")):
            raise Untranslatable(
                f"{moment.source} is not a whole quoted value, and a rule's query can only bind values",
                Cause.DATES,
            )
        query = query[:-1]
        if typed := _TYPED_LITERAL.search(query):
            query = query[: typed.start()]
            bind = (
                f"CAST({bind} AS {typed[1].upper()})" if bind.startswith((":partition", "REPLACE")) else bind
            )
        query += bind + after[1:]
    return query

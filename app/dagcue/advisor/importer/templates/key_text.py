"""Rewrites a template as SQL that builds the same text from the pieces of `:partition`.

The SQL uses only SUBSTR, REPLACE and CASE, which MySQL, PostgreSQL and SQLite all read alike. As in
`rewrite`, it is accepted only if it gives the same text as the original for every sample run.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.schedules.layout import Layout
from dagcue.advisor.importer.templates.jinja import DS, Moment
from dagcue.advisor.importer.templates.rewrite import candidate_shifts
from dagcue.advisor.importer.values import Untranslatable

# Where a partition's key, such as 2027-03-01T05, has the text of each format code.
_SPANS = {DS: (0, 10), "%Y": (0, 4), "%y": (2, 4), "%m": (5, 7), "%d": (8, 10), "%H": (11, 13)}
_CODE = re.compile(f"({DS}|%-?.)")
# This needs no escaping in SQL, or in the name of a Hive partition.
_PLAIN_TEXT = re.compile(r"[\w.=/ -]*")


class _Piece(NamedTuple):
    """A slice of the key. One that is not padded loses a leading zero."""

    start: int
    end: int
    is_padded: bool

    def of(self, key: str) -> str:
        text = key[self.start : self.end]
        return text if self.is_padded else text.removeprefix("0")

    @property
    def sql(self) -> str:
        whole = _substring(self.start, self.end)
        if self.is_padded:
            return whole
        first, rest = _substring(self.start, self.start + 1), _substring(self.start + 1, self.end)
        return f"CASE {first} WHEN '0' THEN {rest} ELSE {whole} END"


def _substring(start: int, end: int) -> str:
    return f"SUBSTR(:partition, {start + 1}, {end - start})"


def as_sql_text(parts: list[str | Moment]) -> str:
    """Returns the SQL for a template. It is right for the partition that `shift_for` gives."""
    pieces = [piece for part in parts for piece in _pieces(part)]
    slices = dict.fromkeys(piece for piece in pieces if isinstance(piece, _Piece))
    marks = {piece: f"<{number}>" for number, piece in enumerate(slices, 1)}
    sql = "'" + "".join(piece if isinstance(piece, str) else marks[piece] for piece in pieces) + "'"
    for piece, mark in marks.items():
        sql = piece.sql if sql == f"'{mark}'" else f"REPLACE({sql},\n    '{mark}', {piece.sql})"
    return sql


def shift_for(moments: list[Moment], layout: Layout) -> int:
    """Returns the shift to the partition whose key holds all these dates, or raises `Untranslatable`."""
    for shift in candidate_shifts(moments, layout):
        if all(_is_in_key(moment, layout, shift) for moment in moments):
            return shift
    named = " and ".join(dict.fromkeys(moment.source for moment in moments))
    raise Untranslatable(f"no one partition's key always gives {named}", Cause.DATES)


def _is_in_key(moment: Moment, layout: Layout, shift: int) -> bool:
    pieces = list(_pieces(moment))

    def text(key: str) -> str:
        return "".join(each if isinstance(each, str) else each.of(key) for each in pieces)

    return all(text(layout.timeline.shift(own, shift).key) == moment.text(run) for run, own in layout.runs)


def _pieces(part: str | Moment) -> Iterator[str | _Piece]:
    """Yields the literal text and the slices of the key that make up one part of a template."""
    texts = [part] if isinstance(part, str) else _CODE.split(part.format or "")
    for index, text in enumerate(texts):
        code = text.replace("%-", "%")
        if index % 2 and code in _SPANS:
            yield _Piece(*_SPANS[code], is_padded=code == text)
        elif _PLAIN_TEXT.fullmatch(text):
            yield text
        else:
            raise Untranslatable("its partition has a time finer than an hour, or a sign that Hive escapes")

"""Finds where a query compares a plain column with `:start` or `:end`.

If the column holds text, the database would compare spellings and not times: a `T` sorts after a space,
and an offset counts for nothing. Each database has its own way to put that right.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dagcue.core.conditions.sql_guard import Token

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "="}
# Nothing on either side may bind tighter than the comparison.
_EDGES = {
    *("(", ")", ",", "SELECT", "FROM", "WHERE", "HAVING", "ON", "AND", "OR", "NOT", "WHEN", "THEN", "AS"),
    *("GROUP BY", "ORDER BY", "LIMIT", "UNION", "EXCEPT", "INTERSECT", "JOIN", "LEFT", "INNER", "CROSS"),
}
# Over one letter per token: (c)olumn part, (b)ound, (o)perator, (w) for BETWEEN, (a)nd, other (e)dge.
_SHAPE = re.compile(r"(?<=[ea])(?:(?P<left>c(?:\.c)*)(?:ob|wbab)|bo(?P<right>c(?:\.c)*))(?=[ea]|$)")


@dataclass(frozen=True)
class Comparison:
    """Positions are those of tokens."""

    span: range
    column: range
    # Each is the operator, with the column on its left, and the bound's name.
    tests: tuple[tuple[str, str], ...]


def comparisons(tokens: Sequence[Token]) -> Iterator[Comparison]:
    for found in _SHAPE.finditer("".join(map(_letter, tokens))):
        span = range(*found.span())
        first, last = tokens[span[0]], tokens[span[-1]]
        if found["right"]:
            tests: tuple[tuple[str, str], ...] = ((_MIRRORED[tokens[span[1]].text], first.text),)
        elif found[0].endswith("ob"):
            tests = ((tokens[span[-2]].text, last.text),)
        else:
            tests = ((">=", tokens[span[-3]].text), ("<=", last.text))
        yield Comparison(span, range(*found.span("right" if found["right"] else "left")), tests)


def _letter(token: Token) -> str:
    if token.kind != "other":
        return {"name": "c", "bind": "?" if token.text == "partition" else "b"}.get(token.kind, "?")
    if token.text in _MIRRORED:
        return "o"
    special = {"AND": "a", "BETWEEN": "w", ".": "."}.get(token.text)
    return special or ("e" if token.text in _EDGES else "c" if token.text.isidentifier() else "?")

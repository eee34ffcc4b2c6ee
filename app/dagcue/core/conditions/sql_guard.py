"""Checks the text of queries and of table and column names, to keep SQL conditions read-only.

This is the first of two defences. The second is the database's own read-only mode, which gateways/sources
sets. sqlglot is imported where it is used, because importing it at the top would slow down every command.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal

from dagcue.core.expressions.values import UNSTORABLE

MAX_QUERY_LENGTH = 20_000
MAX_NESTING = 30
MAX_NAME_LENGTH = 300
BINDS = ("partition", "start", "end")

# A rule is saved without knowing its source's dialect, so a query passes if it is valid in any of these.
_DIALECTS = (
    *("postgres", "sqlite", "mysql", "snowflake", "bigquery", "tsql"),
    *("oracle", "databricks", "trino", "clickhouse", "duckdb", "redshift"),
)
# sqlglot backtracks exponentially on nested DATE() calls and on joins without ON. After this many steps we
# leave the grammar to the database. The checks that keep a query read-only do not depend on it.
_MAX_PARSER_STEPS = 5000
_FIRST_KEYWORDS = frozenset({"SELECT", "WITH", "VALUES", "FROM"})
_WRITE_KEYWORDS = frozenset(
    {"INSERT", "UPDATE", "DELETE", "MERGE", "INTO", "CREATE", "ALTER", "DROP", "TRUNCATE", "GRANT", "REVOKE"}
    | {"EXEC", "EXECUTE"}
)
# These keywords are also the names of harmless functions.
_ALSO_FUNCTIONS = frozenset({"INSERT", "TRUNCATE", "MERGE"})
# PostgreSQL runs these in a read-only transaction, and a rollback does not undo all that they can do.
_SIDE_EFFECTS = frozenset(
    {"SET_CONFIG", "PG_TERMINATE_BACKEND", "PG_CANCEL_BACKEND", "DBLINK", "DBLINK_EXEC", "LO_EXPORT"}
    | {"PG_ADVISORY_LOCK", "PG_ADVISORY_LOCK_SHARED", "PG_TRY_ADVISORY_LOCK", "PG_TRY_ADVISORY_LOCK_SHARED"}
)
# A colon straight after a value is a JSON path (`payload:id`) or an array slice.
_BIND = re.compile(r"""(?<![\w"'`\])]):([^\W\d]\w*)""")
_NAME_PART = re.compile(
    r"""\s*(?:"((?:[^"]|"")+)"|`((?:[^`]|``)+)`|\[([^\]]+)\]|((?:[\w$]|-(?!-)|(?<=\w)/(?=\w)|[^\x00-\x7f\s])+))\s*"""
)
_USE_BINDS = "write :partition, :start or :end, without quotes"


class QueryError(ValueError):
    """Raised for a query, table or column that dagcue refuses to send."""


class _TooCostlyError(Exception):
    pass


@dataclass(frozen=True)
class Token:
    """One lexical token of a query, with its position in the text."""

    kind: Literal["bind", "name", "string", "other"]
    # For a bind parameter, its name. For a quoted name or a string, the text between the quotes. For anything
    # else, the text in upper case.
    text: str
    start: int
    end: int

    @property
    def is_bound(self) -> bool:
        """Whether it is `:start` or `:end`."""
        return self.kind == "bind" and self.text in ("start", "end")


@dataclass(frozen=True)
class Name:
    """One part of a dotted name."""

    text: str
    quoted: bool


@lru_cache(maxsize=1024)
def check_query(text: str, fields: tuple[str, ...] | None = ()) -> frozenset[str]:
    """Returns the names of the bind parameters that the query uses.

    Raises QueryError unless the query is a single read-only statement in at least one dialect. `fields` are
    the names of a member's fields, which it may bind too. None allows any name.
    """
    errors = []
    for dialect in _DIALECTS:
        try:
            tokens = scan_query(text, dialect, fields)
            _parse(text, tokens, dialect)
        except QueryError as error:
            errors.append(error)
        else:
            return frozenset(token.text for token in tokens if token.kind == "bind")
    raise errors[0]


@lru_cache(maxsize=1024)
def scan_query(text: str, dialect: str, fields: tuple[str, ...] | None = ()) -> tuple[Token, ...]:
    """Returns the query's tokens, without comments or a closing semicolon.

    Raises QueryError unless it is a single read-only statement. Dialects disagree on where a string or a
    comment ends, so a source scans the query again in its own dialect.
    """
    _check_text(text)
    tokens = list(_tokenize(text, dialect))
    while tokens and (tokens[-1].kind, tokens[-1].text) == ("other", ";"):
        tokens.pop()
    words = [token.text if token.kind == "other" else "" for token in tokens]
    _check_read_only(words)
    _check_brackets(words)
    for token, after in zip(tokens, [*words[1:], ""], strict=True):
        if after == "(" and token.text.upper() in _SIDE_EFFECTS:
            raise QueryError(f"the query must be read-only, but {token.text.lower()} changes the server")
        if token.kind in ("bind", "string"):
            _check_bind(token, fields)
    return tuple(tokens)


def _check_bind(token: Token, fields: tuple[str, ...] | None) -> None:
    """Refuses a bind that does not exist, and one that is written in quotes."""
    names = [f":{name}" for name in (*(fields or ()), *BINDS)]
    advice = f"write {', '.join(names[:-1])} or {names[-1]}, without quotes"
    if token.kind == "bind" and fields is not None and f":{token.text}" not in names:
        raise QueryError(f"there is no :{token.text[:60]}; {advice}")
    if token.kind == "string" and token.text.strip("%") in names:
        raise QueryError(f"'{token.text[:60]}' in quotes is only text; {advice}")


@lru_cache(maxsize=1024)
def tables_in(text: str, dialect: str) -> frozenset[tuple[Name, ...]]:
    """Returns the dotted names of the tables and views that a query reads, or raises QueryError."""
    from sqlglot import exp

    tree = _parse(text, scan_query(text, dialect, None), dialect)
    if tree is None:
        raise QueryError("the query is too intricate for dagcue to find its tables; put it in a view")
    own = {each.alias.casefold() for each in tree.find_all(exp.CTE)}
    return frozenset(
        tuple(Name(part.name, part.quoted) for part in table.parts)
        for table in tree.find_all(exp.Table)
        if isinstance(table.this, exp.Identifier) and (table.db or table.name.casefold() not in own)
    )


def count_columns(text: str) -> int | None:
    """Returns how many columns a query gives, or None if its text does not show that."""
    for dialect in _DIALECTS:
        try:
            tree = _parse(text, scan_query(text, dialect, None), dialect)
        except QueryError:
            continue
        columns = getattr(tree, "selects", [])
        return len(columns) if columns and not any(each.is_star for each in columns) else None
    return None


def check_table(text: str) -> tuple[Name, ...]:
    """Returns the parts of `table`, `schema.table` or `catalog.schema.table`, or raises QueryError."""
    return _parse_name(text, "table", "orders or sales.orders", 3)


def check_column(text: str) -> Name:
    """Returns the parsed name of a column, or raises QueryError."""
    return _parse_name(text, "column", "order_date", 1)[0]


def _check_text(text: str) -> None:
    if len(text) > MAX_QUERY_LENGTH:
        raise QueryError(f"a query may have {MAX_QUERY_LENGTH:,} characters at most; put the rest in a view")
    if UNSTORABLE.search(text):
        raise QueryError("the query holds a NUL or a broken character; type it again")
    # Braces alone do not prove a template: `'{{1,2},{3,4}}'` is a PostgreSQL array.
    if re.search(r"\{\{-?\s*[^\W\d]|\{%-?\s", text):
        raise QueryError(f"a query is not a template, so it cannot hold {{{{ }}}}; {_USE_BINDS}")
    if re.search(r"/\*M?!", text):
        raise QueryError("MySQL runs what is inside a /*! comment; remove it")


@cache
def _tokenizer(dialect: str) -> Any:
    """Returns the dialect's tokenizer class, without its habit of taking all after SHOW for one string."""
    from sqlglot import Dialect

    tokenizer = Dialect.get_or_raise(dialect).tokenizer_class
    return type(tokenizer.__name__, (tokenizer,), {"COMMANDS": set()})


def _tokenize(text: str, dialect: str) -> Iterator[Token]:
    from sqlglot import TokenType
    from sqlglot.errors import SqlglotError

    try:
        found = _tokenizer(dialect)(dialect).tokenize(text.replace("\ufeff", " "))
    except SqlglotError:
        raise QueryError("the query has a quote or a comment that is never closed") from None
    position = 0
    for token in found:
        if token.start < position:
            continue
        if token.token_type is TokenType.COLON and (bind := _BIND.match(text, token.start)):
            position = bind.end()
            # A member's field keeps its letter case, as it does in an expression.
            name = bind[1].lower() if bind[1].lower() in BINDS else bind[1]
            yield Token("bind", name, token.start, position)
        elif token.token_type is TokenType.IDENTIFIER:
            yield Token("name", token.text, token.start, token.end + 1)
        elif token.token_type.name.endswith("STRING"):
            yield Token("string", token.text, token.start, token.end + 1)
        else:
            yield Token("other", token.text.upper(), token.start, token.end + 1)


def _check_read_only(words: list[str]) -> None:
    if not words:
        raise QueryError("the query is empty; write one like SELECT count(*) FROM orders")
    if ";" in words:
        raise QueryError("the query must be one statement; remove what follows the semicolon")
    if next((word for word in words if word != "("), "") not in _FIRST_KEYWORDS:
        raise QueryError("the query must be read-only, and start with SELECT or WITH")
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        is_call = word in _ALSO_FUNCTIONS and after == "("
        if word in _WRITE_KEYWORDS and before not in (".", ":") and not is_call:
            raise QueryError(
                f"the query must be read-only, but holds {word}; if that is a name, put it in double quotes"
            )


def _check_brackets(words: list[str]) -> None:
    depth = 0
    for word in words:
        if word in ("(", "["):
            depth += 1
        elif word in (")", "]"):
            depth -= 1
        if depth > MAX_NESTING:
            raise QueryError(f"a query may nest brackets {MAX_NESTING} deep at most; put the rest in a view")
        if depth < 0:
            break
    if depth:
        raise QueryError("the brackets of the query do not match")


@cache
def _with_step_limit(parser: Any) -> Any:
    """Returns a subclass of the parser that gives up after `_MAX_PARSER_STEPS`.

    sqlglot's own `max_nodes` is not enough, because it does not count attempts that build no node.
    """

    def advance(self: Any, times: int = 1) -> None:
        self.steps += 1
        if self.steps > _MAX_PARSER_STEPS:
            raise _TooCostlyError
        parser._advance(self, times)

    return type(parser.__name__, (parser,), {"steps": 0, "_advance": advance})


def _parse(text: str, tokens: tuple[Token, ...], dialect: str) -> Any:
    """Returns the query's syntax tree, or None if that is too costly. Raises QueryError if invalid."""
    from sqlglot import Dialect, exp
    from sqlglot.errors import ParseError

    # sqlglot mistakes `:end` for the keyword END, so each bind is replaced by a string literal. The literal
    # has the same length, which keeps the positions valid.
    plain = text[: tokens[-1].end].replace("\ufeff", " ")
    for token in tokens:
        if token.kind == "bind":
            plain = f"{plain[: token.start]}'{token.text[1:]}'{plain[token.end :]}"
    reader = Dialect.get_or_raise(dialect)
    parser = _with_step_limit(reader.parser_class)(dialect=reader)
    try:
        tree = parser.parse(reader.tokenize(plain), plain)[0]
    except _TooCostlyError:
        return None
    except ParseError as error:
        at = error.errors[0] if error.errors else {}
        near = f" near {at['highlight'][:60]!r} on line {at['line']}" if at.get("highlight") else ""
        raise QueryError(f"the query is not valid SQL{near}") from None
    except Exception:
        # On odd input sqlglot also fails with RecursionError, IndexError and the like.
        raise QueryError("the query is not valid SQL, or is nested too deep; put it in a view") from None
    if isinstance(tree, exp.Select) and not tree.expressions:
        raise QueryError("the query selects nothing; write one like SELECT count(*) FROM orders")
    return tree


def _parse_name(text: str, what: str, example: str, most: int) -> tuple[Name, ...]:
    """Splits a dotted name into at most `most` parts, each of which may be quoted."""
    if "{{" in text:
        raise QueryError(f"a {what} name is not a template; write the name itself, like {example}")
    parts: list[Name] = []
    position = 0
    usable = len(text) <= MAX_NAME_LENGTH and not re.search("[\x00-\x1f\ud800-\udfff]", text.strip())
    while usable and len(parts) < most and (part := _NAME_PART.match(text, position)):
        double, back, square, bare = part.groups("")
        unquoted = double.replace('""', '"') or back.replace("``", "`") or square or bare
        parts.append(Name(unquoted, quoted=not bare))
        if part.end() == len(text):
            return tuple(parts)
        if text[part.end()] != ".":
            break
        position = part.end() + 1
    raise QueryError(
        f"{text[:60]!r} is not a {what} name; write one like {example}, "
        'with double quotes around a name that has spaces or symbols: "Order Lines"'
    )

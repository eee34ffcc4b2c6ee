"""What alerts say: the names that a `message` sees, titles, and digests."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from dagcue.core.alerts.alert import Notice
from dagcue.core.conditions.evidence import Evidence, Verdict, flattened
from dagcue.core.expressions.evaluate import ExpressionError
from dagcue.core.expressions.template import Template
from dagcue.core.expressions.values import as_text
from dagcue.core.notify import NEED_A_PERSON, Kind
from dagcue.core.rules.message_scope import SCOPE
from dagcue.core.rules.rule import Rule
from dagcue.core.text import counted
from dagcue.core.time.instant import format_instant

MAX_MESSAGE = 4000
_DIGEST_LINES = 20
_DIGEST_LINE = 300


# PostgreSQL cannot store a NUL, and no channel has a use for the rest.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True)
class Letter:
    """An alert as one channel is to get it."""

    id: int
    kind: Kind
    rule: str
    partition: str
    decision: int | None
    message: str
    url: str
    at: datetime


@dataclass(frozen=True)
class Post:
    """One message to a chat or a mailbox, as plain text."""

    title: str
    body: str
    # `failure`, `success` or `info`.
    tone: str


def tidied(text: str) -> str:
    return _cut(_UNPRINTABLE.sub("", text), MAX_MESSAGE)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def own_message(template: Template, notice: Notice, rule: Rule, url: str, run_url: str | None) -> str:
    """A template that fails must not cost the alert, so the default text stands in."""
    try:
        text = as_text(template.render(_scope(notice, rule, url, run_url))).strip()
    except ExpressionError as error:
        text = f"{notice.message}\n(The message in notify could not be filled in: {error})"
    return tidied(text or notice.message)


def _scope(notice: Notice, rule: Rule, url: str, run_url: str | None) -> dict[str, Any]:
    decision, partition = notice.decision, notice.partition
    seen = {each.name: each for each in flattened(decision.evidence if decision else ())}
    scope: dict[str, Any] = {}
    for name in rule.named:
        it = seen.get(name) or Evidence(name)
        scope[name] = {"value": it.value, "met": it.verdict is Verdict.MET}
    start, end = (
        at and at.astimezone(rule.timeline.zone).isoformat() for at in (partition.start, partition.end)
    )
    run = (
        (decision.dag, decision.run_id, decision.run_state, decision.conf, run_url)
        if decision
        else (None,) * 5
    )
    return scope | {
        "kind": str(notice.kind),
        "message": notice.message,
        "url": url,
        "rule": rule.name,
        "team": rule.team,
        "decision": decision and decision.id,
        "attempt": decision and decision.attempt,
        "state": decision and str(decision.state),
        "reason": decision and str(decision.reason),
        "partition": {"key": partition.key, "start": start, "end": end},
        "run": dict(zip(SCOPE["run"] or (), run, strict=True)),
        "task": notice.task,
        "deadline": notice.deadline,
        "params": {name: param.value for name, param in rule.params.items()},
        "missing": list(decision.missing) if decision else [],
    }


def _words(kind: Kind) -> str:
    return kind.replace("_", " ")


def _tone(kinds: set[Kind]) -> str:
    if kinds <= {Kind.RECOVERED, Kind.SUCCEEDED, Kind.TASK_SUCCEEDED}:
        return "success"
    return "failure" if kinds & (NEED_A_PERSON - {Kind.RECOVERED} | {Kind.TASK_FAILED}) else "info"


def json_of(letter: Letter) -> dict[str, Any]:
    return vars(letter) | {"at": format_instant(letter.at)}


def post_of(letter: Letter) -> Post:
    # A title is escaped by few services and may be a mail header, so a key that is free text stays out of it.
    key = f" {letter.partition}" if re.fullmatch(r"[A-Za-z0-9:-]{1,40}", letter.partition) else ""
    linked = not letter.url.startswith("http") or letter.url in letter.message
    body = letter.message if linked else f"{letter.message}\n{letter.url}"
    return Post(f"dagcue: {letter.rule}{key}: {_words(letter.kind)}", body, _tone({letter.kind}))


def digest_of(letters: Sequence[Letter], url: str | None) -> Post:
    """Rules and kinds take turns, the rarest first, so that a flood cannot bury the one that differs."""
    kinds = Counter(each.kind for each in letters)
    turns: Counter[tuple[Kind, str]] = Counter()
    places = {}
    for each in letters:
        places[each.id] = (turns[each.kind, each.rule] > 0, kinds[each.kind], each.id)
        turns[each.kind, each.rule] += 1
    shown = sorted(letters, key=lambda each: places[each.id])[:_DIGEST_LINES]
    tally = ", ".join(f"{count:,} {_words(kind)}" for kind, count in kinds.most_common())
    rules = counted(len({each.rule for each in letters}), "rule")
    lines = [f"{counted(len(letters), 'alert')} of {rules}: {tally}.", *([f"{url}/alerts"] if url else [])]
    lines += [f"{_words(each.kind)}: {_cut(' '.join(each.message.split()), _DIGEST_LINE)}" for each in shown]
    if rest := len(letters) - len(shown):
        lines.append(f"And {rest:,} more.")
    return Post(f"dagcue: {counted(len(letters), 'alert')}", "\n".join(lines), _tone(set(kinds)))

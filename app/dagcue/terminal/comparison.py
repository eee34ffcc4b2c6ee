"""Prints what `dagcue compare` found."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from dagcue.core.member import with_member
from dagcue.core.text import join_names
from dagcue.core.time.duration import format_duration
from dagcue.terminal.output import Word, local_time, say, show_table, without_if_blank

Document = dict[str, Any]

_HEADINGS = ("PARTITION", "MEMBER", "RESULT", "RULE", "REAL RUN", "THE RULE IS", "SENSORS")
_LEFT_OUT = {
    "not_in_shadow": "from when the rule was not in shadow",
    "by_hand": "that a person decided or ran",
}


def show_comparison(found: Document) -> None:
    for each in found["dags"]:
        say(_subject(found["rule"], each))
    if found["items"]:
        say()
        show_table(*without_if_blank("MEMBER", _HEADINGS, [_row(each) for each in found["items"]]))
        say()
    if remarks := [(_name(each), each["message"]) for each in found["items"] if each["message"]]:
        show_table((), remarks)
        say()
    for line in (*_totals(found), *found["notes"]):
        say(line)


def _subject(rule: str, dag: Document) -> str:
    point = f"the end of {join_names(dag['sensors'])} in" if dag["sensors"] else "the start of"
    others = f" Not compared: {join_names(dag['other_sensors'])}." if dag["other_sensors"] else ""
    return f"{rule} is compared with {point} {dag['dag']}.{others}"


def _name(item: Document) -> str:
    return with_member(item["partition"] or item["run"]["run_id"], item["member"] or "")


def _row(item: Document) -> list[object]:
    run = item["run"]
    return [
        item["partition"] or "-",
        item["member"],
        Word(item["agreement"]),
        _side(item["decision"]),
        _side(run),
        "-" if item["sooner_seconds"] is None else _lead(item["sooner_seconds"]),
        _duration(run["sensor_seconds"]) if run and run["sensor_seconds"] else "-",
    ]


def _side(side: Document | None) -> str:
    return f"{side['outcome']} {local_time(side['at']) or ''}".rstrip() if side else "none"


def _totals(found: Document) -> Iterator[str]:
    total = found["total"]
    if found["agreement"] == "undecided":
        yield "There is nothing to compare yet."
    if found["items"]:
        yield " ".join(f"{name.title()}: {total[name]:,}." for name in ("agree", "disagree", "undecided"))
    if total["early"]:
        yield f"Early, by launching well before the sensors were satisfied: {total['early']:,}."
    if total["sooner_p50_seconds"] is not None:
        yield f"At the median, the rule is {_lead(total['sooner_p50_seconds'])}."
    if total["sensor_seconds"]:
        saved, held = _duration(total["sensor_seconds"]), _duration(total["slot_seconds"])
        yield f"Sensor time saved: {saved}, of which at least {held} held a worker slot."
    for cause, words in _LEFT_OUT.items():
        if total[cause]:
            yield f"Left out: {total[cause]:,} {words}."


def _lead(seconds: int) -> str:
    return f"{_duration(abs(seconds))} {'sooner' if seconds > 0 else 'later'}" if seconds else "level"


def _duration(seconds: int) -> str:
    return format_duration(timedelta(seconds=seconds))

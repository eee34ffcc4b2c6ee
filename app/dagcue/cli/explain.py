"""Prints a decision for a person to read, as `dagcue why` does."""

import json
import shlex
from collections.abc import Iterator, Sequence

import click

from dagcue.cli.client import Document
from dagcue.cli.output import Word, local_time, say, show_table

OPEN = ("waiting", "ready", "launched")


def title(decision: Document) -> str:
    attempt = f" (attempt {decision['attempt']})" if decision["attempt"] > 1 else ""
    return f"{decision['rule']} for {decision['partition']}{attempt}"


def show_status(decision: Document, *, err: bool = False) -> None:
    say(f"{title(decision)}: ", Word(decision["state"]), f". {decision['reason']['message']}", err=err)


def explain(decision: Document) -> None:
    """Prints a decision's state, conditions, run and history, and what happens next."""
    show_status(decision)
    _show_section("Conditions", list(_condition_rows(decision["conditions"], decision["missing"], "")))
    _show_section("Run", _run_rows(decision["run"]))
    # A dry run has no id and no history.
    if decision["id"] is None:
        return
    history = [(local_time(each["at"]), Word(each["state"]), each["message"]) for each in decision["history"]]
    _show_section(
        f"History of decision {decision['id']}, by version {decision['rule_version']} of the rule", history
    )
    if decision["state"] in OPEN and decision["next_check_at"]:
        click.echo()
        say(f"It will be checked again by {local_time(decision['next_check_at'])}.")
    elif decision["state"] in ("failed", "expired"):
        click.echo()
        say("To try again: ", shlex.join(["dagcue", "retry", decision["rule"], decision["partition"]]))


def _show_section(heading: str, rows: Sequence[Sequence[object]]) -> None:
    if rows:
        click.secho(f"\n{heading}", bold=True)
        show_table((), rows, "  ")


def _condition_rows(
    conditions: Sequence[Document], missing: Sequence[str], indent: str
) -> Iterator[Sequence[object]]:
    for each in conditions:
        waived = " (waived)" if each["name"] in missing else ""
        yield indent + each["name"], Word(each["verdict"]), each["detail"] + waived
        yield from _condition_rows(each["members"], missing, indent + "  ")


def _run_rows(run: Document | None) -> list[Sequence[object]]:
    if run is None:
        return []
    rows = [
        ("DAG", f"{run['dag']} (Airflow '{run['airflow']}')"),
        ("Run id", run["run_id"]),
        ("State", run["state"] or "not created yet"),
        ("Conf", run["conf"] and json.dumps(run["conf"], ensure_ascii=False)),
        ("Link", run["url"]),
    ]
    return [row for row in rows if row[1]]

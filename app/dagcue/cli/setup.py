"""`dagcue init` and `check`, which write and test the operator's file. Neither needs a running dagcue."""

import json
import os
from datetime import timedelta
from pathlib import Path

import click

from dagcue.cli.exit_codes import Exit, Failure
from dagcue.cli.options import DURATION, json_option
from dagcue.cli.service import config_option
from dagcue.core.text import pluralise
from dagcue.terminal.output import Word, say, show_json, show_table

_CONFIG = """\
# What dagcue may reach. Rules only name these entries, so no rule holds an address or a secret.
# ${{NAME}} is read from the environment. `dagcue check` tries every connection.

# The default is SQLite, in .dagcue/. Several replicas need PostgreSQL.
# database = "postgresql://dagcue:${{DATABASE_PASSWORD}}@db/dagcue"

[airflow.default]
url = {url}
username = {username}
password = "${{DAGCUE_AIRFLOW_PASSWORD}}"

# [sources.warehouse]
# type = "sql"
# url = "${{WAREHOUSE_URL}}"

# [sources.landing]
# type = "files"
# url = "s3://landing"

# [channels.oncall]
# url = "${{SLACK_URL}}"

# With no teams, one team named default may use everything. Once there are teams, move its rules to one.
# [teams.sales]
# dags = ["etl_*"]
# sources = ["warehouse"]
# events = ["orders.*"]
# channels = ["oncall"]
# notify = [{{channels = ["oncall"]}}]
"""
_RULE = """\
# Launches a DAG once for each day whose orders are loaded. Give that DAG schedule=None.
name: daily-cleaning
description: Clean a day's orders once they are loaded.
conditions:
  - {name: loaded, type: event, event: orders.loaded}
  # With [sources.warehouse] in dagcue.toml, this skips a day that has too few rows.
  # - name: rows
  #   type: row_count
  #   source: warehouse
  #   table: orders
  #   partition_column: order_date
  #   min: 100000
  #   otherwise: skip
launch:
  dag: etl_cleaning
  conf: {day: "{{ partition.key }}"}
"""
_TEST = """\
# `dagcue test rules/` runs this offline, on a virtual clock.
test: A day is cleaned once, however often its load is announced
start: 2027-03-02T00:00:00Z
steps:
  - expect: {rule: daily-cleaning, partition: 2027-03-01, state: none}
  # With the condition on rows, first say what the warehouse holds.
  # - observe: {rule: daily-cleaning, condition: rows, value: 120000}
  - emit: {type: orders.loaded, partition: 2027-03-01}
  - emit: {type: orders.loaded, partition: 2027-03-01}
  - expect: {rule: daily-cleaning, partition: 2027-03-01, state: launched, runs: 1, conf: {day: 2027-03-01}}
"""
_NEXT_STEPS = """
Put your Airflow's address in dagcue.toml and your DAG's id in the rule. Then, in that folder:

  dagcue test rules/
  export DAGCUE_AIRFLOW_PASSWORD=...
  dagcue check
  dagcue serve

and in another terminal, with the token that `serve` shows:

  export DAGCUE_TOKEN=...
  dagcue apply rules/
  dagcue emit orders.loaded
  dagcue why daily-cleaning --wait"""


@click.command()
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Write a starting dagcue.toml, rule and test. No file is overwritten."""
    url = os.environ.get("DAGCUE_AIRFLOW_URL") or "http://localhost:8080"
    username = os.environ.get("DAGCUE_AIRFLOW_USERNAME") or "admin"
    config = _CONFIG.format(url=_toml_string(url), username=_toml_string(username))
    try:
        (folder / "rules").mkdir(parents=True, exist_ok=True)
        _create_if_missing(folder / "dagcue.toml", config)
        # The test might not hold for a rule that was already there.
        if _create_if_missing(folder / "rules" / "daily-cleaning.yaml", _RULE):
            _create_if_missing(folder / "rules" / "daily-cleaning.test.yaml", _TEST)
    except OSError as error:
        raise Failure(Exit.REFUSED, f"{error.filename}: {error.strerror}") from None
    click.echo(_NEXT_STEPS)


def _toml_string(text: str) -> str:
    """Quotes text as a TOML string, which uses JSON's escapes."""
    return json.dumps(text, ensure_ascii=False)


def _create_if_missing(file: Path, text: str) -> bool:
    """Creates the file unless it exists, and returns whether it did."""
    try:
        with file.open("x", encoding="utf-8") as new:
            new.write(text)
    except FileExistsError:
        say(f"kept     {file}, which was there")
        return False
    say(Word("created"), f"  {file}")
    return True


@click.command()
@config_option
@click.option(
    "--timeout", default="30s", type=DURATION, show_default=True, help="How long to wait for answers."
)
@json_option
def check(config: Path | None, timeout: timedelta, as_json: bool) -> None:
    """Try every connection in the operator's file, from here, and name what is wrong.

    Nothing is created, migrated or sent.
    """
    from dagcue.config.load import ConfigError
    from dagcue.gateways.settings import load_settings
    from dagcue.logs import configure_logs
    from dagcue.services.operations.health import Connection, check_configured

    try:
        settings = load_settings(config, os.environ)
    except ConfigError as error:
        raise Failure(Exit.REFUSED, str(error)) from None
    if settings.queues:
        # Kafka's client logs as it connects, and that must stay out of standard output.
        configure_logs(settings)
    found = check_configured(settings, timeout.total_seconds())
    if not settings.airflow:
        advice = "None is configured: add [airflow.default] to dagcue.toml, or set DAGCUE_AIRFLOW_URL"
        found.insert(1, Connection("airflow", "default", False, advice))
    broken = sum(each.ok is False for each in found)
    if as_json:
        show_json({"ok": not broken, "items": [vars(each) for each in found]})
    else:
        words = {True: Word("ok"), False: Word("failed"), None: Word("note")}
        rows = [(each.kind, each.name, words[each.ok], each.detail) for each in found]
        show_table(("KIND", "NAME", "RESULT", "DETAIL"), rows)
    if broken:
        raise Failure(Exit.REFUSED, f"{broken} of {pluralise(len(found), 'connection')} failed.")

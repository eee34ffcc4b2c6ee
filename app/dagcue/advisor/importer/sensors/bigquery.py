"""Translates BigQuery's table and partition sensors into queries of its information schema."""

import re

from dagcue.advisor.importer.templates.jinja import Moment
from dagcue.advisor.importer.templates.rewrite import as_query
from dagcue.advisor.importer.translation import DagContext, Source, Translation, non_empty, source_name
from dagcue.advisor.importer.values import Task, Untranslatable

# These names go into a query, so they may have nothing that would need escaping.
_PLAIN_NAME = re.compile(r"[\w-]*")


def translate_table(sensor: Task, context: DagContext) -> Translation:
    return _count(sensor, context, "TABLES", {"table_name": "table_id"})


def translate_partition(sensor: Task, context: DagContext) -> Translation:
    return _count(sensor, context, "PARTITIONS", {"table_name": "table_id", "partition_id": "partition_id"})


def _count(sensor: Task, context: DagContext, view: str, arguments: dict[str, str]) -> Translation:
    """Returns a condition that counts the view's rows in which each column equals an argument's value."""
    project, dataset = (_plain(context.fixed_argument(sensor, each)) for each in ("project_id", "dataset_id"))
    parts: list[str | Moment] = [
        f"SELECT count(*) FROM `{project}.{dataset}`.INFORMATION_SCHEMA.{view} WHERE "
    ]
    for index, (column, argument) in enumerate(arguments.items()):
        first, *rest = _text_value(context.template(sensor, sensor.get(argument), argument))
        parts[-1] = f"{parts[-1]}{' AND ' if index else ''}{column} = {first}"
        parts += rest
    query, shift = as_query(parts, context.layout)
    name = source_name(f"bigquery_{project}")
    about = "Needs the bigquery extra, and a role that can read the dataset's metadata."
    condition = {"type": "sql", "source": name, "query": query} | non_empty(shift=shift)
    return Translation([condition], [Source(name, "sql", f"bigquery://{project}", about)])


def _text_value(parts: list[str | Moment]) -> list[str | Moment]:
    """Returns a template as a SQL value, in which each date is a quoted value of its own."""
    match parts:
        case [str(text)]:
            return [f"'{_plain(text)}'"]
        case ["", Moment() as date, ""]:
            return ["'", date, "'"]
        case [str(before), Moment() as date, str(after)]:
            return [f"CONCAT('{_plain(before)}', '", date, f"', '{_plain(after)}')" if after else "')"]
    raise Untranslatable("one of its names has several dates in it")


def _plain(name: str) -> str:
    if not _PLAIN_NAME.fullmatch(name):
        raise Untranslatable("one of its names has more than letters, digits, hyphens and underscores")
    return name

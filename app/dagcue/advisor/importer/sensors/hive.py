"""Translates Hive's partition sensors into queries of the metastore's own database."""

import re

from dagcue.advisor.importer.templates.jinja import Moment
from dagcue.advisor.importer.templates.key_text import as_sql_text, shift_for
from dagcue.advisor.importer.translation import (
    DagContext,
    Difference,
    Source,
    Translation,
    env_reference,
    non_empty,
    source_name,
)
from dagcue.advisor.importer.values import Task, Untranslatable, require_known

Parts = list[str | Moment]

# On PostgreSQL the metastore's names are upper case, and must be quoted.
_COUNT = """\
SELECT count(*) FROM "PARTITIONS" p
JOIN "TBLS" t ON t."TBL_ID" = p."TBL_ID"
JOIN "DBS" d ON d."DB_ID" = t."DB_ID"
WHERE d."NAME" = '{schema}' AND t."TBL_NAME" = '{table}'"""
_HAS_VALUE = """\
EXISTS (SELECT 1 FROM "PARTITION_KEY_VALS" v
  JOIN "PARTITION_KEYS" k ON k."INTEGER_IDX" = v."INTEGER_IDX"
  WHERE v."PART_ID" = p."PART_ID" AND k."TBL_ID" = t."TBL_ID"
  AND k."PKEY_NAME" = '{key}' AND v."PART_KEY_VAL" = {value})"""
_TABLE = re.compile(r"(\w+)\.(\w+)")
_EQUALITY = re.compile(r"""\s*(\w+)\s*=\s*(['"])((?:\{\{[^{}]*\}\}|[^'"{}])*)\2\s*""")


def translate_named(sensor: Task, context: DagContext) -> Translation:
    """Translates a `NamedHivePartitionSensor`, whose names are like `schema.table/key=value/key=value`."""
    if sensor.get("hook") is not None:
        raise Untranslatable("it has a hook of its own")
    result = _empty(context.fixed_argument(sensor, "metastore_conn_id", "metastore_default"))
    for name in require_known(sensor.get("partition_names"), list, "partition_names"):
        first, *rest = context.template(sensor, name, "partition_names")
        table, _, start = str(first).partition("/")
        _add_by_name(result, _count_in(table, "default"), [start, *rest], context)
    return result


def translate_metastore(sensor: Task, context: DagContext) -> Translation:
    """Translates a `MetastorePartitionSensor`, which already reads that database."""
    result = _empty(context.fixed_argument(sensor, "mysql_conn_id", "metastore_mysql"))
    name = context.template(sensor, sensor.get("partition_name"), "partition_name")
    _add_by_name(result, _count_in_table(sensor, context), name, context)
    return result


def translate_filter(sensor: Task, context: DagContext) -> Translation:
    """Translates a `HivePartitionSensor` whose filter is `key='value'`, or several joined by AND."""
    text = require_known(sensor.get("partition", ""), str, "partition") or "ds='{{ ds }}'"
    values = []
    for clause in re.split(r"(?i)\sand\s", text):
        if not (equality := _EQUALITY.fullmatch(clause)):
            raise Untranslatable("its partition is not a list of key='value' joined by AND")
        values.append((equality[1].lower(), context.template(sensor, equality[3], "partition")))
    tests = [_HAS_VALUE.format(key=key, value=as_sql_text(parts)) for key, parts in values]
    result = _empty(context.fixed_argument(sensor, "metastore_conn_id", "metastore_default"))
    every_part = [part for _, parts in values for part in parts]
    _add(result, [_count_in_table(sensor, context), *tests], every_part, context)
    return result


def _empty(connection: str) -> Translation:
    """Returns a translation with the metastore's source, and no condition yet."""
    name = source_name(f"{connection}_database")
    about = (
        f"A SQLAlchemy URL of the database of the Hive metastore that Airflow calls {connection}. "
        "For MySQL, end it with ?sql_mode=ANSI_QUOTES."
    )
    message = f"The rule reads the metastore's own database, so it needs the source {name}."
    fix = "Give it a role that can only SELECT. With a service such as Glue, keep the sensor."
    source = Source(name, "sql", env_reference(name, "url"), about)
    return Translation([], [source], [Difference(False, message, fix)])


def _count_in_table(sensor: Task, context: DagContext) -> str:
    table, schema = (
        context.fixed_argument(sensor, "table"),
        context.fixed_argument(sensor, "schema", "default"),
    )
    return _count_in(table, schema)


def _count_in(table: str, default_schema: str) -> str:
    """Returns the query that counts a table's partitions. The metastore holds names in lower case."""
    if not (found := _TABLE.fullmatch(table if "." in table else f"{default_schema}.{table}")):
        raise Untranslatable("its table is not a fixed name of letters, digits and underscores")
    return _COUNT.format(schema=found[1].lower(), table=found[2].lower())


def _add_by_name(result: Translation, count: str, name: Parts, context: DagContext) -> None:
    if "=" not in str(name[0]):
        raise Untranslatable("its partition's name does not begin with key=")
    # The keys are in lower case too, but not the values.
    lowered = [
        re.sub(r"\w+=", lambda key: key[0].lower(), part) if isinstance(part, str) else part for part in name
    ]
    _add(result, [count, f'p."PART_NAME" = {as_sql_text(lowered)}'], name, context)


def _add(result: Translation, clauses: list[str], parts: Parts, context: DagContext) -> None:
    shift = shift_for([part for part in parts if isinstance(part, Moment)], context.layout)
    condition = {"type": "sql", "source": result.sources[0].name, "query": "\n  AND ".join(clauses)}
    result.conditions.append(condition | non_empty(shift=shift))

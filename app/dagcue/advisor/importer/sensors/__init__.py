"""The registry of translators for sensors and checks, by class name. One may raise `Untranslatable`."""

from collections.abc import Callable
from functools import partial

from dagcue.advisor.importer.causes import Cause
from dagcue.advisor.importer.sensors import bigquery, checks, external_task, files, hive, http, sql, times
from dagcue.advisor.importer.translation import DagContext, Translation
from dagcue.advisor.importer.values import INCOMPLETE, Task, Untranslatable

TRANSLATORS: dict[str, Callable[[Task, DagContext], Translation]] = {
    "ExternalTaskSensor": external_task.translate,
    "SqlSensor": sql.translate,
    "BigQueryTableExistenceSensor": bigquery.translate_table,
    "BigQueryTablePartitionExistenceSensor": bigquery.translate_partition,
    "NamedHivePartitionSensor": hive.translate_named,
    "HivePartitionSensor": hive.translate_filter,
    "MetastorePartitionSensor": hive.translate_metastore,
    "FileSensor": files.translate_local,
    "S3KeySensor": files.translate_s3,
    "GCSObjectExistenceSensor": files.translate_gcs,
    "GCSObjectsWithPrefixExistenceSensor": partial(files.translate_prefix, "gs", "bucket"),
    "WasbBlobSensor": files.translate_wasb,
    "WasbPrefixSensor": partial(files.translate_prefix, "az", "container_name"),
    "SFTPSensor": files.translate_sftp,
    "HttpSensor": http.translate,
    "TimeSensor": times.translate_time,
    "TimeDeltaSensor": times.translate_delta,
    "DateTimeSensor": times.translate_datetime,
    "DayOfWeekSensor": times.translate_weekday,
    "SQLCheckOperator": checks.translate_truth,
    "SQLValueCheckOperator": checks.translate_value,
    "SQLThresholdCheckOperator": checks.translate_threshold,
}


def translate(task: Task, context: DagContext) -> Translation:
    """Returns the conditions that read what a sensor or a check reads, or raises `Untranslatable`."""
    if task.why_custom:
        raise Untranslatable(task.why_custom, Cause.UNSUPPORTED_TYPE)
    if not (translator := TRANSLATORS.get(task.kind.replace("Async", ""))):
        kind = "@task.sensor" if task.kind == "DecoratedSensor" else task.kind
        raise Untranslatable(f"there is no translation for {kind}", Cause.UNSUPPORTED_TYPE)
    if INCOMPLETE in task.args:
        raise Untranslatable("its arguments are known only by running the file", Cause.UNKNOWN_VALUE)
    return translator(task, context)

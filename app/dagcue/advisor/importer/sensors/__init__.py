"""The registry of sensor translators, by the sensor's class name. A translator may raise `Untranslatable`."""

from collections.abc import Callable

from dagcue.advisor.importer.sensors import external_task, files, http, sql
from dagcue.advisor.importer.translation import DagContext, Translation
from dagcue.advisor.importer.values import Task

TRANSLATORS: dict[str, Callable[[Task, DagContext], Translation]] = {
    "ExternalTaskSensor": external_task.translate,
    "SqlSensor": sql.translate,
    "FileSensor": files.translate_local,
    "S3KeySensor": files.translate_s3,
    "GCSObjectExistenceSensor": files.translate_gcs,
    "HttpSensor": http.translate,
}

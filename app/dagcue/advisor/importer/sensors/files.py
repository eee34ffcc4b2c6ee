"""File, S3 and GCS sensors as `file` conditions."""

import glob
import re
from collections.abc import Callable
from typing import Any

from dagcue.advisor.importer.jinja import Moment
from dagcue.advisor.importer.templates import as_template
from dagcue.advisor.importer.translation import (
    Difference,
    Setting,
    Source,
    Translation,
    source_name,
    variable,
)
from dagcue.advisor.importer.values import Task, Untranslatable, known

# The folders of an absolute path that hold neither a wildcard nor a template.
_FIXED_FOLDERS = re.compile(r"/(?:[^/*?\[]*/(?=.))*")


def translate_local(sensor: Task, setting: Setting) -> Translation:
    parts = setting.template(sensor, sensor.get("filepath"), "filepath")
    recursive = known(sensor.get("recursive", False), bool, "recursive")
    path = as_template(parts, setting.layout, lambda text: text if recursive else re.sub(r"\*+", "*", text))
    if base := _FIXED_FOLDERS.match(path.partition("{{")[0] + "x" * ("{{" in path)):
        name, path = source_name(f"files_{base[0].strip('/')}"), path[base.end() :]
        source = Source(
            name, "files", base[0].rstrip("/") or "/", "dagcue's machine must see this folder too."
        )
    else:
        name = source_name(connection := setting.fixed(sensor, "fs_conn_id", "fs_default"))
        source = Source(name, "files", variable(name, "path"), f"The folder that Airflow calls {connection}.")
    result = Translation([_condition(source, f"{path}**/*" if path.endswith("/") else path)], [source])
    if not re.search(r"\.[\w*]+$|/$|(^|/)_[A-Z]+$", path):
        message = "It was also met by a folder with files in it. The rule's path matches only files."
        result.differences.append(Difference(False, message, "If the path is a folder, end it with /**/*."))
    return result


def translate_s3(sensor: Task, setting: Setting) -> Translation:
    if sensor.get("check_fn") is not None:
        raise Untranslatable("it has a check_fn, for which a rule takes measure, min and max")
    if known(sensor.get("use_regex", False), bool, "use_regex"):
        raise Untranslatable("it matches a regular expression, and a rule's path is a glob")
    wild = known(sensor.get("wildcard_match", False), bool, "wildcard_match")
    keys = sensor.get("bucket_key")
    result = Translation([])
    for key in keys if isinstance(keys, list) and keys else [keys]:
        parts = setting.template(sensor, key, "bucket_key")
        if address := re.match(r"(?i)s3[na]?://([^/]+)/", str(parts[0])):
            source, parts[0] = _bucket("s3", address[1]), str(parts[0])[address.end() :]
        elif sensor.get("bucket_name") is None:
            raise Untranslatable("its bucket_key names no fixed bucket")
        else:
            source = _named_bucket("s3", sensor, "bucket_name", setting)
        _add(result, source, parts, setting, str if wild else glob.escape)
    if wild:
        message = "Its * also matched across folders. In the rule's path it stays within one."
        result.differences.append(Difference(False, message, "If the files lie deeper, write **/ before it."))
    return result


def translate_gcs(sensor: Task, setting: Setting) -> Translation:
    escape = str if known(sensor.get("use_glob", False), bool, "use_glob") else glob.escape
    source, result = _named_bucket("gs", sensor, "bucket", setting), Translation([])
    _add(result, source, setting.template(sensor, sensor.get("object"), "object"), setting, escape)
    return result


def _add(
    result: Translation,
    source: Source,
    parts: list[str | Moment],
    setting: Setting,
    escape: Callable[[str], str],
) -> None:
    path = as_template(parts, setting.layout, escape)
    if path.endswith("/"):
        raise Untranslatable("it waits for a folder marker, and a rule sees only files")
    result.conditions.append(_condition(source, path))
    result.sources.append(source)


def _named_bucket(scheme: str, sensor: Task, argument: str, setting: Setting) -> Source:
    try:
        return _bucket(scheme, setting.fixed(sensor, argument))
    except Untranslatable:
        # A bucket often comes from a Variable. A source's URL is just the place for it.
        name = source_name(f"{scheme}_{setting.dag.args['dag_id']}_{sensor.id}")
        return Source(name, "files", f"{scheme}://{variable(name, 'bucket')}", f"The bucket of {sensor.id}.")


def _bucket(scheme: str, bucket: str) -> Source:
    if not re.fullmatch(r"[\w.-]+", bucket):
        # It is not quoted, since it may be key:secret@bucket.
        raise Untranslatable("its address has more than a bucket's name before the path")
    about = f"Needs the {'s3' if scheme == 's3' else 'gcs'} extra, and credentials that can list the bucket."
    return Source(source_name(f"{scheme}_{bucket}"), "files", f"{scheme}://{bucket}", about)


def _condition(source: Source, path: str) -> dict[str, Any]:
    if not path or path.startswith("/") or ".." in path.split("/"):
        raise Untranslatable("its path is empty, or leaves its base")
    return {"type": "file", "source": source.name, "path": path.removeprefix("./")}

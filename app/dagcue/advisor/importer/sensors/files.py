"""Translates the sensors of local files, object stores and SFTP into `file` conditions."""

import glob
import re
from collections.abc import Callable
from typing import Any

from dagcue.advisor.importer.templates.jinja import Moment
from dagcue.advisor.importer.templates.rewrite import as_template
from dagcue.advisor.importer.translation import (
    DagContext,
    Difference,
    Source,
    Translation,
    env_reference,
    source_name,
)
from dagcue.advisor.importer.values import Task, Untranslatable, require_known

# Matches the leading folders of an absolute path, up to the first that has a wildcard.
_FIXED_FOLDERS = re.compile(r"/(?:[^/*?\[]*/(?=.))*")
# Matches a template that reads anything but a Variable, a connection or a parameter.
_RUN_TEMPLATE = re.compile(r"\{%|\{\{(?![\s-]*(var|conn|params)\b)")
_EXTRAS = {"s3": "s3", "gs": "gcs", "az": "azure"}


def translate_local(sensor: Task, context: DagContext) -> Translation:
    """Translates a `FileSensor`. The source is the fixed start of its path, or its connection's folder."""
    parts = context.template(sensor, sensor.get("filepath"), "filepath")
    recursive = require_known(sensor.get("recursive", False), bool, "recursive")
    path = as_template(parts, context.layout, lambda text: text if recursive else re.sub(r"\*+", "*", text))
    # The pattern needs a character after the last folder, so "x" stands in for the templated part.
    literal_start = path.partition("{{")[0] + ("x" if "{{" in path else "")
    if base := _FIXED_FOLDERS.match(literal_start):
        name, path = source_name(f"files_{base[0].strip('/')}"), path[base.end() :]
        source = Source(
            name, "files", base[0].rstrip("/") or "/", "dagcue's machine must see this folder too."
        )
    else:
        name = source_name(connection := context.fixed_argument(sensor, "fs_conn_id", "fs_default"))
        source = Source(
            name, "files", env_reference(name, "path"), f"The folder that Airflow calls {connection}."
        )
    result = Translation([_condition(source, f"{path}**/*" if path.endswith("/") else path)], [source])
    if not re.search(r"\.[\w*]+$|/$|(^|/)_[A-Z]+$", path):
        message = "The sensor also accepted a folder with files in it. The rule's path matches only files."
        result.differences.append(Difference(False, message, "If the path is a folder, end it with /**/*."))
    return result


def translate_s3(sensor: Task, context: DagContext) -> Translation:
    """Translates an `S3KeySensor` into one condition for each of its keys."""
    if sensor.get("check_fn") is not None:
        raise Untranslatable("it has a check_fn, for which a rule takes measure, min and max")
    if require_known(sensor.get("use_regex", False), bool, "use_regex"):
        raise Untranslatable("it matches a regular expression, and a rule's path is a glob")
    is_wildcard = require_known(sensor.get("wildcard_match", False), bool, "wildcard_match")
    keys = sensor.get("bucket_key")
    result = Translation([])
    for key in keys if isinstance(keys, list) and keys else [keys]:
        parts = context.template(sensor, key, "bucket_key")
        if address := re.match(r"(?i)s3[na]?://([^/]+)/", str(parts[0])):
            source, parts[0] = _bucket_source("s3", address[1]), str(parts[0])[address.end() :]
        elif sensor.get("bucket_name") is None:
            raise Untranslatable("its bucket_key names no fixed bucket")
        else:
            source = _bucket_from_argument("s3", sensor, "bucket_name", context)
        _add_condition(result, source, parts, context, str if is_wildcard else glob.escape)
    if is_wildcard:
        message = "Its * also matched across folders. In the rule's path it stays within one."
        result.differences.append(Difference(False, message, "If the files lie deeper, write **/ before it."))
    return result


def translate_gcs(sensor: Task, context: DagContext) -> Translation:
    escape = str if require_known(sensor.get("use_glob", False), bool, "use_glob") else glob.escape
    source, result = _bucket_from_argument("gs", sensor, "bucket", context), Translation([])
    _add_condition(result, source, context.template(sensor, sensor.get("object"), "object"), context, escape)
    return result


def translate_wasb(sensor: Task, context: DagContext) -> Translation:
    source, result = _bucket_from_argument("az", sensor, "container_name", context), Translation([])
    parts = context.template(sensor, sensor.get("blob_name"), "blob_name")
    _add_condition(result, source, parts, context, glob.escape)
    return result


def translate_prefix(scheme: str, bucket_argument: str, sensor: Task, context: DagContext) -> Translation:
    """Translates a sensor that waits for any object whose name starts with its `prefix`."""
    if sensor.get("check_options", {}) != {}:
        raise Untranslatable("it has check_options")
    source = _bucket_from_argument(scheme, sensor, bucket_argument, context)
    parts = context.template(sensor, sensor.get("prefix"), "prefix")
    prefix = as_template(parts, context.layout, glob.escape)
    if prefix.endswith("/"):
        condition = _condition(source, f"{prefix}**/*")
    else:
        # A wildcard stops at a slash, so the files in folders with that prefix need a glob of their own.
        condition = {"type": "group", "of": [_condition(source, prefix + rest) for rest in ("*", "*/**/*")]}
    message = "It accepted any object. The rule passes over folder markers, and names such as _SUCCESS."
    return Translation([condition], [source], [Difference(False, message, "To wait for one, name it.")])


def translate_sftp(sensor: Task, context: DagContext) -> Translation:
    """Translates an `SFTPSensor`. Its source is the server's root, or its home for a relative path."""
    for argument in ("newer_than", "python_callable"):
        if sensor.get(argument) is not None:
            raise Untranslatable(f"it has a {argument}")
    path = as_template(context.template(sensor, sensor.get("path"), "path"), context.layout, glob.escape)
    if sensor.get("file_pattern", "") != "":
        pattern = context.template(sensor, sensor.get("file_pattern"), "file_pattern")
        path = f"{path.rstrip('/')}/{as_template(pattern, context.layout)}"
    if path.endswith("/"):
        raise Untranslatable("it waits for a folder, and a rule sees only files")
    connection = context.fixed_argument(sensor, "sftp_conn_id", "sftp_default")
    is_absolute = path.startswith("/")
    name = source_name(connection if is_absolute else f"{connection}_home")
    folder = "root" if is_absolute else "home"
    about = f"An sftp:// URL of the {folder} folder of what Airflow calls {connection}. Needs the sftp extra."
    source = Source(name, "files", env_reference(name, "url"), about)
    return Translation([_condition(source, path.lstrip("/"))], [source])


def _add_condition(
    result: Translation,
    source: Source,
    parts: list[str | Moment],
    context: DagContext,
    escape: Callable[[str], str],
) -> None:
    path = as_template(parts, context.layout, escape)
    if path.endswith("/"):
        raise Untranslatable("it waits for a folder marker, and a rule sees only files")
    result.conditions.append(_condition(source, path))
    result.sources.append(source)


def _bucket_from_argument(scheme: str, sensor: Task, argument: str, context: DagContext) -> Source:
    """Returns the source for the bucket in an argument, with a `${NAME}` if the bucket is not known."""
    try:
        return _bucket_source(scheme, context.fixed_argument(sensor, argument))
    except Untranslatable:
        given = sensor.get(argument)
        if isinstance(given, str) and _RUN_TEMPLATE.search(given):
            raise Untranslatable(f"its {argument} may differ from run to run") from None
        # A bucket often comes from a Variable, and a source's URL can take it from the environment.
        name = source_name(f"{scheme}_{context.dag.args['dag_id']}_{sensor.id}")
        return Source(
            name, "files", f"{scheme}://{env_reference(name, 'bucket')}", f"The bucket of {sensor.id}."
        )


def _bucket_source(scheme: str, bucket: str) -> Source:
    if not re.fullmatch(r"[\w.-]+", bucket):
        # The message does not quote it, since it may be key:secret@bucket.
        raise Untranslatable("its address has more than a bucket's name before the path")
    about = f"Needs the {_EXTRAS[scheme]} extra, and credentials that can list the bucket."
    return Source(source_name(f"{scheme}_{bucket}"), "files", f"{scheme}://{bucket}", about)


def _condition(source: Source, path: str) -> dict[str, Any]:
    if not path or path.startswith("/") or ".." in path.split("/"):
        raise Untranslatable("its path is empty, or leads outside its source's folder")
    return {"type": "file", "source": source.name, "path": path.removeprefix("./")}

"""Checks how much data runs pass through XCom, and whether the backend keeps it out of the database."""

from collections.abc import Iterator

from dagcue.advisor.doctor.facts import Facts
from dagcue.advisor.doctor.formatting import format_size, unchecked_among
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.settings import Config
from dagcue.advisor.doctor.xcoms import LARGE_BYTES, NOTABLE_BYTES, XComUsage
from dagcue.advisor.findings import Finding, Severity
from dagcue.core.text import pluralise

_MANY_VALUES = 1000
_BACKEND = "airflow.providers.common.io.xcom.backend.XComObjectStorageBackend"


def check(facts: Facts) -> Iterator[Finding]:
    """Reports large or numerous XComs, a badly configured backend, and XComs that were not measured."""
    for usage in facts.xcoms.values():
        if isinstance(usage, XComUsage):
            yield from _check_run(usage, facts.config)
    yield from _check_backend(facts.config)
    yield from unchecked_among("the XComs of", facts.xcoms)
    gaps = {
        dag: Unread(usage.gap)
        for dag, usage in facts.xcoms.items()
        if isinstance(usage, XComUsage) and usage.gap
    }
    fix = "The sizes shown are lower bounds. With --airflow-db, see the size of the xcom table."
    yield from unchecked_among("the size of some XComs of", gaps, fix)


def large_fix(config: Config) -> str:
    """Returns the fix for large XComs, which depends on whether the object-storage backend is in use."""
    fix = "Write the data to storage and pass its path."
    threshold = config.label("xcom_objectstorage_threshold")
    if _stores_objects(config):
        return f"{fix} Or set {threshold} to {NOTABLE_BYTES}."
    backend, path = config.label("xcom_backend"), config.label("xcom_objectstorage_path")
    return f"{fix} Or set {backend} to {_BACKEND}, with {path}, and {threshold} at {NOTABLE_BYTES}."


def _check_run(usage: XComUsage, config: Config) -> Iterator[Finding]:
    """Reports a run whose XComs are large or very numerous."""
    largest = usage.largest
    if largest and (largest.size >= NOTABLE_BYTES or usage.size >= LARGE_BYTES):
        at_least = "at least " if usage.gap else ""
        message = (
            f"Task {largest.task} of {usage.dag} put {format_size(largest.size)} in Airflow's database "
            f"as XCom {largest.key}. Its last finished run has {pluralise(usage.count, 'value')}, "
            f"{at_least}{format_size(usage.size)} in all."
        )
        severity = Severity.WARNING if usage.size >= LARGE_BYTES else Severity.ADVICE
        details = usage.as_json() | {"task": largest.task, "key": largest.key}
        yield Finding("xcom_large", severity, message, large_fix(config), details)
    if usage.count >= _MANY_VALUES:
        message = f"The last finished run of {usage.dag} wrote {usage.count:,} XComs, a row each."
        fix = "Map over batches, and set do_xcom_push=False where nothing reads the result."
        yield Finding("xcom_many", Severity.ADVICE, message, fix, usage.as_json())


def _stores_objects(config: Config) -> bool:
    backend = config.get("xcom_backend")
    return backend is not None and str(backend.value).endswith("XComObjectStorageBackend")


def _check_backend(config: Config) -> Iterator[Finding]:
    """Reports an object-storage backend that is only partly set up, or that has a poor threshold."""
    threshold, path = config.get("xcom_objectstorage_threshold"), config.get("xcom_objectstorage_path")
    if not _stores_objects(config):
        backend = config.get("xcom_backend")
        if path and backend and str(backend.value).endswith(".BaseXCom"):
            message = f"{path.label} is set, but {backend} keeps every XCom in the database."
            yield Finding("xcom_backend", Severity.WARNING, message, f"Set {backend.label} to {_BACKEND}.")
        return
    if threshold and not 0 < threshold.number <= 10 * LARGE_BYTES:
        if threshold.number == 0:
            effect = "sends every XCom out, so the smallest costs a round trip to the store"
        else:
            kept = "every XCom" if threshold.number < 0 else f"XComs of up to {format_size(threshold.number)}"
            effect = f"keeps {kept} in the database"
        message = f"The object-storage backend is on, but {threshold} {effect}."
        yield Finding(
            "xcom_threshold", Severity.WARNING, message, f"Set {threshold.label} to {NOTABLE_BYTES}."
        )
    if not path:
        label = config.label("xcom_objectstorage_path")
        message = f"The object-storage backend is on, but no URL was found in {label}."
        yield Finding(
            "xcom_backend", Severity.WARNING, message, f"Set {label}, as in s3://conn_id@bucket/xcom."
        )

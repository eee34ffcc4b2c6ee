"""Checks for settings that could not be read, that Airflow ignores, or on which the sources disagree."""

from collections.abc import Iterator

from dagcue.advisor.doctor.catalog import SETTINGS
from dagcue.advisor.doctor.facts import Facts
from dagcue.advisor.doctor.formatting import format_names, unchecked
from dagcue.advisor.doctor.settings import DEFAULT, Config, UnusedSetting
from dagcue.advisor.findings import Finding, Severity
from dagcue.core.text import pluralise


def check(facts: Facts) -> Iterator[Finding]:
    config = facts.config
    yield from _report_unread(facts)
    yield from (_ignored_finding(setting, facts) for setting in config.ignored)
    for setting in config.unreadable:
        cause = f"its value in {setting.source} is not {SETTINGS[setting.key or ''].kind.value}"
        yield unchecked(setting.label, cause, "Write the value alone, with no quotes, variable or comment.")
    for used, served in config.differences:
        message = f"dagcue's checks used {used}, but Airflow's API server has {served.value}."
        fix = "Check that these settings are this Airflow's, and that it was restarted since they changed."
        yield Finding("settings_differ", Severity.ADVICE, message, fix, {"setting": used.label})


def _supply_settings_fix(config: Config) -> str:
    """Returns the fix that tells the operator how to supply Airflow's settings."""
    return f"Pass --airflow-cfg, set the AIRFLOW__* variables, or turn on {config.label('expose_config')}."


def _report_unread(facts: Facts) -> Iterator[Finding]:
    """Reports the settings that the checks need and that no source gave."""
    config, error = facts.config, facts.config_error
    if error and not config.readings:
        what = (
            "the settings (parallelism, the executor, parsing, the scheduler's "
            "loop, SQL pools, XCom's backend)"
        )
        yield unchecked(what, f"for /config, {error.cause}", _supply_settings_fix(config))
        return
    assumed = [reading.label for reading in config.readings.values() if reading.source == DEFAULT]
    if error and assumed:
        cause = f"they were not given, so Airflow's defaults are assumed for {format_names(assumed, 3)}"
        yield unchecked(pluralise(len(assumed), "setting"), cause, _supply_settings_fix(config))
    unreadable = {setting.key for setting in config.unreadable}
    for key, what in (
        ("executor", "the executor"),
        ("workers", "the API's workers"),
        ("xcom_backend", "XCom's backend"),
    ):
        if not config.get(key) and key not in unreadable:
            yield unchecked(what, f"{config.label(key)} was not given", _supply_settings_fix(config))
    if not config.get("sql_alchemy_conn") and facts.database is None and "sql_alchemy_conn" not in unreadable:
        cause = f"{config.label('sql_alchemy_conn')} is hidden or was not given"
        yield unchecked("whether Airflow runs on SQLite", cause, "Pass --airflow-cfg or --airflow-db.")


def _ignored_finding(setting: UnusedSetting, facts: Facts) -> Finding:
    """Returns the finding for a setting that Airflow ignores, with its right place if it has one."""
    config = facts.config
    message = f"{setting.label} ({setting.source}) has no effect: Airflow {facts.version} "
    if setting.key and config.has(setting.key):
        message += f"reads {config.label(setting.key)}."
        fix = f"Move the value to {config.label(setting.key)}, or remove it."
    else:
        message, fix = message + "has no such setting.", "Remove it."
    return Finding("setting_ignored", Severity.WARNING, message, fix, {"setting": setting.label})

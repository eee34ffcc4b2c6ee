"""Settings that were not read, that Airflow ignores, or on which the sources disagree."""

from collections.abc import Iterator

from dagcue.advisor.doctor.catalog import SETTINGS
from dagcue.advisor.doctor.facts import Facts
from dagcue.advisor.doctor.settings import DEFAULT, Config, Stray
from dagcue.advisor.doctor.wording import some, unchecked
from dagcue.advisor.findings import Finding, Severity
from dagcue.core.text import pluralise


def check(facts: Facts) -> Iterator[Finding]:
    config = facts.config
    yield from _unread(facts)
    yield from (_ignored(stray, facts) for stray in config.ignored)
    for stray in config.unreadable:
        cause = f"its value in {stray.source} is not {SETTINGS[stray.key or ''].kind.value}"
        yield unchecked(stray.label, cause, "Write the value alone, with no quotes, variable or comment.")
    for used, served in config.differences:
        message = f"dagcue judged by {used}, but Airflow's API server has {served.value}."
        fix = "Check that these settings are this Airflow's, and that it was restarted since they changed."
        yield Finding("settings_differ", Severity.ADVICE, message, fix, {"setting": used.label})


def how_to_give(config: Config) -> str:
    return f"Pass --airflow-cfg, set the AIRFLOW__* variables, or turn on {config.label('expose_config')}."


def _unread(facts: Facts) -> Iterator[Finding]:
    config, refusal = facts.config, facts.config_refusal
    if refusal and not config.readings:
        what = (
            "the settings (parallelism, the executor, parsing, the scheduler's "
            "loop, SQL pools, XCom's backend)"
        )
        yield unchecked(what, f"for /config, {refusal.cause}", how_to_give(config))
        return
    assumed = [it.label for it in config.readings.values() if it.source == DEFAULT]
    if refusal and assumed:
        cause = f"they were not given, so Airflow's defaults stand in for {some(assumed, 3)}"
        yield unchecked(pluralise(len(assumed), "setting"), cause, how_to_give(config))
    unreadable = {stray.key for stray in config.unreadable}
    for key, what in (
        ("executor", "the executor"),
        ("workers", "the API's workers"),
        ("xcom_backend", "XCom's backend"),
    ):
        if not config.get(key) and key not in unreadable:
            yield unchecked(what, f"{config.label(key)} was not given", how_to_give(config))
    if not config.get("sql_alchemy_conn") and facts.database is None and "sql_alchemy_conn" not in unreadable:
        cause = f"{config.label('sql_alchemy_conn')} is hidden or was not given"
        yield unchecked("whether Airflow runs on SQLite", cause, "Pass --airflow-cfg or --airflow-db.")


def _ignored(stray: Stray, facts: Facts) -> Finding:
    config = facts.config
    message = f"{stray.label} ({stray.source}) has no effect: Airflow {facts.version} "
    if stray.key and config.has(stray.key):
        message += f"reads {config.label(stray.key)}."
        fix = f"Move the value to {config.label(stray.key)}, or remove it."
    else:
        message, fix = message + "has no such setting.", "Remove it."
    return Finding("setting_ignored", Severity.WARNING, message, fix, {"setting": stray.label})

from dataclasses import replace

import pytest

from dagcue.advisor.doctor.facts import Capacity
from dagcue.advisor.doctor.overview import overview
from dagcue.advisor.doctor.probe import Unread
from dagcue.advisor.doctor.settings import API, DEFAULT, Source, from_environment, from_file, resolve
from dagcue.core.errors import Malformed
from tests.advisor.doctor.builders import V2, V3, facts, found, only

CFG = """\
# Réglages
[core]
executor = CeleryExecutor,KubernetesExecutor
parallelism = 8
fernet_key = hunter2

[database]
sql_alchemy_conn = postgresql+psycopg2://airflow:hunter2%40@db/airflow

[common.io]
xcom_objectstorage_path = s3://key:hunter2@bucket/xcom
"""


def read(text, release=V3):
    return resolve(release, [from_file("airflow.cfg", text.encode())])


def facts_with(config):
    return replace(facts(), capacity=Capacity(config), config_error=Unread("denied"))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CFG,
        CFG.replace("\n", "\r\n"),
        CFG.replace("\n", "\r"),
        CFG.replace("\n", "  \n"),
        CFG.replace("parallelism = 8", "Parallelism:8"),
        "[DEFAULT]\nparallelism = 8\n" + CFG.replace("parallelism = 8", ""),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(text):
    assert read(text) == read(CFG)


def test_no_secret_is_kept():
    config = read(CFG)
    kept = {key: it.value for key, it in config.readings.items() if it.source != DEFAULT}
    assert kept == {
        "executor": "CeleryExecutor",
        "parallelism": 8,
        "sql_alchemy_conn": "postgresql",
        "xcom_objectstorage_path": "s3",
    }
    assert "hunter2" not in repr(config)


@pytest.mark.parametrize(
    ("raw", "words"),
    [
        (b"password = hunter2\n[core]\n", "line 1: a .section. line must come before"),
        (b"[core]\nhunter2\n", "line 2: this is not"),
        (b"[core]\nhunter2 = 1\nhunter2 = 2\n", "line 3: this repeats"),
        (b"[core]\n[core]\n", "line 2: this repeats"),
        (b"", "not an airflow.cfg"),
        (CFG.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_broken_file_is_refused_by_line_without_quoting_it(raw, words):
    with pytest.raises(Malformed, match=words) as refused:
        from_file("airflow.cfg", raw)
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize("value", ["8 # few", '"8"', "$SLOTS", "1,000", "8.5", "nan", "8\n  key = hunter2"])
def test_a_value_that_is_no_number_is_neither_guessed_nor_shown(value):
    config = read(f"[core]\nexecutor = LocalExecutor\nparallelism = {value}\n")
    assert config.get("parallelism") is None
    said = [it.message for it in found(facts_with(config))]
    assert "[core] parallelism: its value in airflow.cfg is not a whole number." in said
    assert "hunter2" not in str(said)


def test_the_environment_wins_over_the_file_and_both_over_the_api():
    environ = {"AIRFLOW__CORE__PARALLELISM": "2", "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_THRESHOLD": "0"}
    served = Source(API, {("core", "parallelism"): "64", ("api", "workers"): "3"})
    config = resolve(V3, [from_environment(environ), from_file("a.cfg", CFG.encode()), served])
    assert [
        config.describe(key) for key in ("parallelism", "executor", "workers", "xcom_objectstorage_threshold")
    ] == [
        "[core] parallelism = 2 (the environment)",
        "[core] executor = CeleryExecutor (a.cfg)",
        "[api] workers = 3 (/config)",
        "[common.io] xcom_objectstorage_threshold = 0 (the environment)",
    ]
    assert "API server has 64" in only(facts_with(config), "settings_differ").message


def test_a_default_is_marked_as_one_and_is_assumed_only_if_some_setting_was_read():
    assert (
        read(CFG).describe("parsing_processes")
        == "[dag_processor] parsing_processes = 2 (Airflow's default, not read)"
    )
    assert any("defaults are assumed" in it.message for it in found(facts_with(read(CFG))))
    assert resolve(V3, [from_environment({"AIRFLOW__CORE__LOAD_EXAMPLES": "False"})]).readings == {}


def test_a_setting_left_where_airflow_2_had_it_is_not_read_on_3():
    text = "[core]\nparallelism = 8\n[scheduler]\nparsing_processes = 9\n"
    assert (read(text, V2).get("parsing_processes").value, read(text, V2).ignored) == (9, ())
    assert read(text).get("parsing_processes").source == DEFAULT
    assert only(facts_with(read(text)), "setting_ignored").fix.startswith(
        "Move the value to [dag_processor] parsing"
    )


def test_an_old_name_that_airflow_still_reads_counts():
    config = read("[core]\ndag_concurrency = 3\n", V2)
    assert (config.get("max_active_tasks_per_dag").value, config.ignored) == (3, ())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[logging]\nlog_retention_days = 7\n", "has no such setting"),
        ("[scheduler]\nschedule_after_task_execution = False\n", "has no such setting"),
        ("[Core]\nparallelism = 7\n", "reads [core] parallelism"),
    ],
)
def test_a_setting_that_does_nothing_is_named(text, words):
    assert words in only(facts_with(read(text)), "setting_ignored").message


def test_a_providers_setting_of_the_same_name_is_not_misplaced():
    assert read("[edge]\nworker_concurrency = 8\n").ignored == ()


def test_a_limit_is_certain_only_where_the_executor_and_parallelism_were_read():
    lines = ("executor = LocalExecutor\n", "parallelism = 8\n")
    worlds = (facts_with(read("[core]\n" + text)) for text in (*lines, "".join(lines)))
    assert [dag["certain"] for world in worlds for dag in overview(world)["dags"]] == [False, False, True]

import re
from pathlib import Path

import pytest

from dagcue import advisor
from dagcue.advisor.doctor.dagcue_reader import Target, open_reader
from dagcue.advisor.doctor.probe import connect
from dagcue.cli.doctor import dagcue_reader_for
from dagcue.config.settings import Settings
from dagcue.gateways.airflow.client import Airflow
from sandbox.replica import Replica, airflow_table
from tests.advisor.doctor.builders import run_cli, run_cli_json, with_code
from tests.support.paths import DOCS
from tests.support.waiting import eventually


@pytest.mark.parametrize("command", ["doctor", "latency"])
def test_every_code_has_an_entry_in_the_docs_and_every_entry_a_code(command):
    source = "".join(file.read_text() for file in (Path(advisor.__file__).parent / command).rglob("*.py"))
    codes = set(re.findall(r'\b(?:Finding|_Cause|_finding|_stage_finding)\(\s*"(\w+)"', source))
    codes |= set(re.findall(r'"(rule_dag_\w+)"', source)) | {"not_checked", "airflow_unreachable"}
    section = (DOCS / "advisor.md").read_text().partition(f"\n## dagcue {command}")[2].partition("\n## ")[0]
    entries = re.findall(r"^\| (`.*?) \|", section.partition("\n| Code |")[2], re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", " ".join(entries))) == codes


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["doctor", "--config", "nowhere.toml"], "nowhere.toml: No such file"),
        (["doctor", "--airflow", "defualt"], "Did you mean 'default'?"),
        (["doctor", "--airflow-cfg", "nowhere.cfg"], "nowhere.cfg: No such file"),
        (["doctor", "--airflow-db", "mysql://u:hunter2@127.0.0.1/a"], "Only PostgreSQL"),
        (["doctor", "--airflow-db", "hunter2"], "Must be postgresql://"),
        (["doctor", "--dag", "etk"], "Airflow has no DAG 'etk'. Did you mean 'etl'?"),
        (["latency", "~"], "Airflow has no DAG '~'"),
        (["latency", "etl", "--since", "5"], "--since: '5' has no unit"),
        (["latency", "etl", "--compare", __file__], "not valid JSON"),
    ],
)
def test_wrong_input_is_one_line_and_not_a_finding(airflow, arguments, words):
    result = run_cli(airflow, *arguments)
    [line] = result.output.splitlines()
    assert (result.exit_code, words in line, "hunter2" in line) == (2, True, False), line


def test_with_no_airflow_it_says_how_to_name_one():
    assert "DAGCUE_AIRFLOW_URL" in run_cli(None, "doctor").output


@pytest.mark.parametrize("fake_airflow", ["3.3.2", "2.11.2"], indirect=True)
@pytest.mark.parametrize("arguments", [["doctor"], ["latency", "etl"]])
def test_a_wrong_password_is_one_error(airflow, arguments):
    report = run_cli_json(airflow, *arguments, DAGCUE_AIRFLOW_PASSWORD="wrong")
    assert [it["code"] for it in report["findings"] if it["severity"] != "unchecked"] == [
        "airflow_unreachable"
    ]


def test_without_config_a_file_gives_the_settings_and_none_of_its_secrets(airflow, tmp_path):
    assert any(
        "--airflow-cfg" in it["fix"] for it in with_code(run_cli_json(airflow, "doctor"), "not_checked")
    )
    (tmp_path / "airflow.cfg").write_text("[database]\nsql_alchemy_conn = sqlite:////hunter2.db\n")
    result = run_cli(airflow, "doctor", "--airflow-cfg", "airflow.cfg", AIRFLOW__CORE__PARALLELISM="3")
    assert result.exit_code == 1
    assert re.search(r"\[core\] parallelism +3 +the environment", result.output)
    assert "Airflow runs on SQLite (airflow.cfg)" in result.output
    assert "hunter2" not in result.output


def test_it_sends_only_gets_and_creates_no_file(airflow, tmp_path):
    airflow.add_run("etl", "r1")
    others = [airflow.inject("error_before", method, "/api/", None) for method in ("POST", "PATCH", "DELETE")]
    run_cli_json(airflow, "doctor")
    run_cli_json(airflow, "latency", "etl")
    assert [fault.hits for fault in others] == [0, 0, 0]
    assert list(tmp_path.iterdir()) == []


def test_an_airflow_that_keeps_failing_is_left_alone(airflow):
    for number in range(40):
        airflow.add_dag(f"d{number}")
    failing = airflow.inject("error_before", "GET", "/dags/d|/importErrors", None)
    report = run_cli_json(airflow, "doctor")
    assert failing.hits == 5
    assert any("stopped sending requests" in it["message"] for it in with_code(report, "not_checked"))


def test_a_long_list_is_read_only_up_to_its_bound(airflow):
    for number in range(299):
        airflow.add_dag(f"d{number}")
    gateway = Airflow(airflow.settings())
    listed = connect(gateway).get_list("/dags", "dags", lambda row: row["dag_id"], 150)
    gateway.close()
    assert (len(set(listed.items)), listed.total) == (150, 300)
    report = run_cli_json(airflow, "doctor", "--max-dags", 2)
    assert len(report["dags"]) == 2
    assert any("298 more DAGs" in it["message"] for it in with_code(report, "not_checked"))


def test_rules_are_read_from_the_database(dagcue, airflow, database_url):
    airflow.add_dag("asleep", paused=True)
    airflow.add_dag("timed", schedule="0 2 * * *")
    dagcue.save("fine")
    dagcue.save("typo", "etk")
    dagcue.save("forks", "asleep", launch={"branches": [{"when": "attempt > 1", "dag": "timed"}]})
    dagcue.save("deleted", "nowhere")
    dagcue.send("DELETE", "/v1/rules/deleted").ok()
    report = run_cli_json(airflow, "doctor", DAGCUE_DATABASE=database_url)
    assert [(it["code"], it["dag"], it["rules"]) for it in report["findings"] if "rules" in it] == [
        ("rule_dag_missing", "etk", ["typo"]),
        ("rule_dag_paused", "asleep", ["forks"]),
        ("rule_dag_scheduled", "timed", ["forks"]),
    ]
    assert open_reader(dagcue.settings, None).targets("another") == []


def test_a_database_with_no_tables_is_not_migrated(tmp_path):
    (tmp_path / "empty.db").touch()
    assert "no tables" in open_reader(Settings("sqlite:///empty.db"), None).targets("default").cause
    assert [(file.name, file.stat().st_size) for file in tmp_path.iterdir()] == [("empty.db", 0)]


def test_the_api_gives_the_same_rules_and_launches_as_the_database(fake_airflow, tmp_path, monkeypatch):
    fake_airflow.add_dag("etl")
    (tmp_path / "dagcue.toml").write_text(airflow_table(fake_airflow.settings()))
    with Replica(tmp_path) as replica:
        replica.api("PUT", "/v1/rules/r", {"launch": {"dag": "etl"}, "shadow": "no"})
        replica.api("PUT", "/v1/rules/a-gate", {"conditions": [{"name": "ok", "type": "approval"}]})
        decision = replica.api("POST", "/v1/rules/r/decisions", {"partition": "2020-03-01"})
        eventually(lambda: replica.api("GET", f"/v1/decisions/{decision['id']}")["state"] == "launched")
        monkeypatch.setenv("DAGCUE_URL", replica.url)
        monkeypatch.setenv("DAGCUE_TOKEN", replica.token)
        api, database = dagcue_reader_for(Settings()), open_reader(Settings(), None)
        assert api.targets("default") == database.targets("default") == [Target("r", "etl")]
        asked = ("default", "etl", ["dagcue__r__2020-03-01__1", "dagcue__gone__x__1"])
        [ours], [stored] = api.launches(*asked).values(), database.launches(*asked).values()
        assert ours == stored
        assert ours.opened_at <= ours.decided_at <= ours.launched_at
        monkeypatch.setenv("DAGCUE_TOKEN", "wrong")
        assert api.targets("default").cause.endswith("Check DAGCUE_TOKEN.")
    assert api.targets("default").cause.startswith("No answer from")

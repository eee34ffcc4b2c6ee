import uuid

from sandbox.replica import Replica, airflow_table
from tests.support.waiting import eventually

RULE = """\
name: NAME
conditions:
  - {name: loaded, type: event, event: orders.loaded}
launch:
  dag: sample_undated
  logical_date: none
  conf: {day: "{{ partition.key }}", rows: "{{ loaded.data.rows }}"}
"""


def test_from_a_file_and_an_event_to_why_it_succeeded(offline, write, folder, real_airflow, monkeypatch):
    name = f"cli-{uuid.uuid4().hex[:8]}"
    write("dagcue.toml", airflow_table(real_airflow.settings(), poll="1s"))
    assert f"Airflow {real_airflow.version}; signed in" in offline("check", "--timeout", "2m").ok().out
    with Replica(folder) as dagcue:
        monkeypatch.setenv("DAGCUE_URL", dagcue.url)
        monkeypatch.setenv("DAGCUE_TOKEN", dagcue.token)
        offline("apply", write("rule.yaml", RULE.replace("NAME", name))).ok()
        offline("emit", "orders.loaded", "-p", "2021-07-05", "--data", '{"rows": 7}').ok()
        eventually(lambda: offline("why", name).code == 0, 60)
        told = offline("why", name, "2021-07-05", "--timeout", "4m").ok().rows

    run_id = f"dagcue__{name}__2021-07-05__1"
    assert told[0] == f"{name} for 2021-07-05: succeeded. sample_undated succeeded."
    assert f"Run id {run_id}" in told
    assert real_airflow.xcom("sample_undated", run_id, "work")["conf"] == {"day": "2021-07-05", "rows": 7}


DEPLOYED = """\
name: ${NAME}
params:
  least: {value: "${LEAST}", min: 1, max: 100}
launch:
  dag: sample_${DAG}
  logical_date: none
  conf: {least: "{{ params.least }}"}
"""


def test_a_second_deploy_with_variables_launches_with_the_value_that_an_analyst_set(
    offline, write, folder, real_airflow, monkeypatch
):
    name = f"cli-{uuid.uuid4().hex[:8]}"
    write("dagcue.toml", airflow_table(real_airflow.settings(), poll="1s"))
    variables = ["--vars", write("production.yaml", "DAG: undated\nLEAST: 10\n"), "--var", f"NAME={name}"]
    with Replica(folder) as dagcue:
        monkeypatch.setenv("DAGCUE_URL", dagcue.url)
        monkeypatch.setenv("DAGCUE_TOKEN", dagcue.token)
        offline("apply", write("rule.yaml", DEPLOYED), *variables).ok()
        dagcue.api("PATCH", f"/v1/rules/{name}/params", {"least": 42})
        offline("apply", "rule.yaml", *variables, "--keep-params").ok()
        offline("run", name, "2021-07-06", "--timeout", "4m").ok()

    run_id = f"dagcue__{name}__2021-07-06__1"
    assert real_airflow.xcom("sample_undated", run_id, "work")["conf"] == {"least": 42}

"""The cookbook's rules for tenants, from their list to their roll-up, on a real Airflow."""

from collections import Counter
from pathlib import Path
from uuid import uuid4

import pytest
from ruamel.yaml import YAML

from tests.services.members.tenants import latest, states
from tests.support.service import on_sqlite
from tests.support.waiting import eventually

COOKBOOK = Path(__file__).parents[3] / "rules/cookbook/one-run-per-tenant.yaml"
DAY = "2025-03-01"
AWKWARD = "O'Neil & 订单/50% __1?"
TENANTS = ["thin", "late", AWKWARD, *(f"t{number}" for number in range(37))]


@pytest.fixture
def dag(real_airflow):
    name = f"tenants_{uuid4().hex[:8]}"
    real_airflow.add_dag(name, max_active_runs=len(TENANTS))
    yield name
    real_airflow.remove_dag(name, wait=False)


@pytest.mark.heavy
@on_sqlite
def test_forty_tenants_run_once_each_and_the_roll_up_names_the_late_one(dag, live, real_airflow, warehouse):
    warehouse.execute("CREATE TABLE tenants (id TEXT, min_rows INT, active BOOLEAN)")
    warehouse.execute("CREATE TABLE tenant_orders (order_date TEXT, tenant_id TEXT)")
    for tenant in TENANTS:
        warehouse.execute("INSERT INTO tenants VALUES (?, ?, true)", tenant, 500 if tenant == "thin" else 1)
    warehouse.execute("INSERT INTO tenant_orders SELECT ?, id FROM tenants", DAY)
    each_tenant, roll_up = YAML(typ="safe").load_all(COOKBOOK)
    # One DAG serves both rules, because each takes Airflow seconds to parse.
    each_tenant["launch"]["dag"] = roll_up["launch"]["dag"] = dag
    roll_up["conditions"][0]["grace"] = "5s"
    dagcue, rule = live(), each_tenant["name"]
    dagcue.post("/v1/apply", {"rules": [each_tenant, roll_up]})
    dagcue.open(DAY, rule)
    for tenant in set(TENANTS) - {"late"}:
        dagcue.emit("tenant.loaded", DAY, tenant=tenant)

    eventually(lambda: dagcue.standing(DAY, "all-tenants") == "succeeded/run_succeeded", 180)
    expected = dict.fromkeys(TENANTS, "succeeded") | {"thin": "skipped"}
    assert states(dagcue, rule, DAY) == expected | {"late": "waiting"}
    dagcue.emit("tenant.loaded", DAY, tenant="late")
    eventually(lambda: latest(dagcue, rule, DAY)["late"]["state"] == "succeeded", 60)

    confs = [run["conf"] for run in real_airflow.runs(dag)]
    assert [conf["without"] for conf in confs if "without" in conf] == [["late"]]
    assert Counter(conf["tenant"] for conf in confs if "tenant" in conf) == Counter(set(TENANTS) - {"thin"})
    assert len(dagcue.decisions("all-tenants")) == 1

import sqlite3
from contextlib import closing

import pytest

from dagcue.config.settings import SourceSettings
from dagcue.core.access import Actor, Role, Team
from dagcue.gateways.settings import load_settings
from dagcue.services.auth.tokens import ADMIN
from dagcue.services.operations import health
from dagcue.services.operations.health import check_connections
from sandbox.replica import airflow_table
from sandbox.tether import free_port
from tests.support.serving import serving


@pytest.fixture
def check(offline, write, airflow):
    """Runs `dagcue check` on an operator's file, and returns {name: (ok, detail)}."""

    def run(code, top="", rest="", **settings):
        write("dagcue.toml", f"{top}\n{airflow_table(airflow.settings(**settings))}{rest}")
        found = offline("check", "--json").exits(code).json["items"]
        return {each["name"]: (each["ok"], each["detail"]) for each in found}

    return run


def test_what_init_writes_validates_connects_and_applies(cli, airflow, folder):
    password = airflow.passwords["admin"]
    cli("init", DAGCUE_AIRFLOW_URL=airflow.url, DAGCUE_AIRFLOW_PASSWORD=password).ok()
    assert f'password = "{password}"' not in (folder / "dagcue.toml").read_text()
    assert cli("validate", "rules").ok().err == ""
    assert "DAGCUE_AIRFLOW_PASSWORD is not set" in cli("check").exits(1).err
    cli("check", DAGCUE_AIRFLOW_PASSWORD=password).ok()
    assert cli("apply", "rules").ok().rows[-1] == "1 created."


def test_init_overwrites_nothing(offline, write, folder):
    write("new/dagcue.toml", "# Mine.")
    assert offline("init", "new").ok().rows[0] == "kept new/dagcue.toml, which was there"
    assert (folder / "new/dagcue.toml").read_text() == "# Mine."


def test_check_creates_nothing_and_only_reads_airflow(check, folder, airflow):
    found = check(0)
    assert found["dagcue"] == (None, "SQLite; `dagcue serve` will create .dagcue/dagcue.db")
    assert found["default"] == (True, "Airflow 3.3.2; signed in; healthy")
    assert [each.name for each in folder.iterdir()] == ["dagcue.toml"]
    assert [path for method, path in airflow.calls if method != "GET"] == ["/auth/token"]


def test_check_imports_airflows_client_before_its_timeout_starts(airflow, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    steps = []
    monkeypatch.setattr(health, "load_client", lambda: steps.append("import"))
    monkeypatch.setattr(health, "_run_probes", lambda *_: steps.append("probe"))
    health.check_configured(load_settings(None, {"DAGCUE_AIRFLOW_URL": airflow.url}))
    assert steps == ["import", "probe"]


def test_check_migrates_nothing(check, write, folder):
    assert check(0, f'database = "sqlite:///{write("empty.db", "")}"')["dagcue"][1].endswith(
        "create its tables"
    )
    with closing(sqlite3.connect(folder / "empty.db")) as db:
        assert db.execute("SELECT * FROM sqlite_master").fetchall() == []


def test_check_sees_postgresql_up_and_down(check, postgres):
    url = postgres.create_database()
    ok, detail = check(0, f'database = "{url}"')["dagcue"]
    postgres.drop_database(url)
    assert (ok, detail.startswith("PostgreSQL")) == (None, True)
    ok, detail = check(1, f'database = "postgresql://a:hunter2@127.0.0.1:{free_port()}/x"')["dagcue"]
    assert (ok, "refused" in detail, "hunter2" in detail) == (False, True, False)


def test_a_file_that_is_no_database_is_named(check, write):
    assert check(1, f'database = "sqlite:///{write("x.db", "text " * 100)}"')["dagcue"][0] is False


@pytest.mark.parametrize("fake_airflow", ["3.3.2", "2.11.2"], indirect=True)
def test_a_wrong_password_fails_though_the_version_is_public(check):
    ok, detail = check(1, password="hunter2")["default"]
    assert (ok, "hunter2" in detail) == (False, False)


def test_each_fault_is_named_beside_what_works(check, airflow, warehouse):
    airflow.set_health("scheduler", "unhealthy")
    sources = {
        "good": ("sql", f"sqlite:///{warehouse.path}"),
        "gone": ("files", "absent"),
        "odd": ("sql", "?"),
    }
    found = check(
        1, rest="".join(f'[sources.{n}]\ntype = "{t}"\nurl = "{u}"\n' for n, (t, u) in sources.items())
    )
    assert found["default"] == (False, "Airflow 3.3.2; signed in, but it reports its scheduler as unhealthy")
    assert (found["good"], found["gone"][0], found["odd"][0]) == ((True, "sql; connected"), False, False)


def test_no_airflow_at_all_is_a_fault(offline):
    assert "airflow default failed None is configured" in " ".join(offline("check").exits(1).rows)


def test_a_team_sees_only_what_it_may_use_and_a_hold(start, tmp_path):
    dagcue = start(
        sources=[SourceSettings("secret", "files", str(tmp_path))],
        teams=[Team("sales", sources=("ware*",)), Team("risk", sources=("secret",))],
    )
    dagcue.post("/v1/airflow/default/hold")
    found = check_connections(dagcue.rt, Actor("v", Role.VIEWER, ("sales",)))
    assert [(each.name, each.ok) for each in found] == [
        ("dagcue", True),
        ("default", None),
        ("warehouse", True),
    ]
    assert "admin put it on hold at 2027-03-01T12:00:00Z" in found[1].detail


def test_a_hung_airflow_holds_up_neither_the_answer_nor_the_rest(dagcue, airflow):
    airflow.inject("hang", None, "/version")
    found = {each.kind: each for each in check_connections(dagcue.rt, ADMIN, timeout=2)}
    assert (found["airflow"].ok, found["airflow"].detail) == (False, "No answer within 2s")
    assert found["source"].ok


def test_channels_come_last_and_are_sent_nothing(check):
    calls = []
    with serving(lambda environ, _: calls.append(environ)) as url:
        rest = f'[channels.good]\nwebhook = "{url}"\nsecret = "whsec_YWJj"\n[channels.odd]\nurl = "no://hunter2"\n'
        found = check(1, rest=rest)
    assert [(name, ok) for name, (ok, _) in found.items()][2:] == [("good", None), ("odd", False)]
    assert (calls, "hunter2" in found["odd"][1]) == ([], False)

"""The manual's commands for backup and restore work, and no run is launched twice after a restore."""

import os
import re
import shutil
import subprocess
import uuid
from contextlib import closing
from dataclasses import replace

import pytest

from tests.support.paths import DOCS
from tests.support.service import Dagcue, on_sqlite
from tests.support.waiting import eventually

MANUAL = (DOCS / "operations.md").read_text()
LOADED = {"name": "loaded", "type": "event", "event": "loaded"}


class Backups:
    """Takes and restores a backup by running the commands that docs/operations.md gives."""

    def __init__(self, url, folder, request):
        self._url, self._folder = url, folder
        self._env = {**os.environ, "DATABASE": url}
        if url.startswith("sqlite"):
            if not shutil.which("sqlite3"):
                pytest.skip("The sqlite3 program is not installed; on Debian: apt install sqlite3")
            (folder / ".dagcue").symlink_to(folder)
            self._commands = "sqlite3 ", "rm -f "
        else:
            postgres = request.getfixturevalue("postgres")
            self._url = self._env["NEW_EMPTY_DATABASE"] = postgres.create_database()
            self._env["PATH"] = f"{postgres.binaries}:{self._env['PATH']}"
            self._commands = "pg_dump ", "pg_restore "

    def _run(self, start):
        [line] = re.findall(f"^{start}.*", MANUAL, re.MULTILINE)
        subprocess.run(["sh", "-c", line], cwd=self._folder, env=self._env, check=True)

    def take(self):
        self._run(self._commands[0])

    def restore(self, dagcue):
        dagcue.close()
        self._run(self._commands[1])
        return closing(Dagcue(replace(dagcue.settings, database=self._url), dagcue.clock))


@pytest.fixture
def backups(database_url, tmp_path, request):
    return Backups(database_url, tmp_path, request)


def test_what_was_launched_after_the_backup_is_found_and_not_run_again(dagcue, airflow, backups):
    dagcue.save("daily", schedule={"cron": "0 13 * * *"})
    dagcue.save(conditions=[LOADED])
    dagcue.emit("loaded", "2027-02-01")
    dagcue.settle()
    backups.take()
    dagcue.emit("loaded", "2027-02-02")
    dagcue.jump("2h")
    for run in airflow.runs():
        airflow.set_state("etl", run["dag_run_id"], "success")

    with backups.restore(dagcue) as restored:
        resent = [restored.emit("loaded", day)["duplicate"] for day in ("2027-02-01", "2027-02-02")]
        assert resent == [True, False]
        restored.wait("1m")
        assert [each["state"] for each in restored.get("/v1/decisions")["items"]] == ["succeeded"] * 3
    assert list(airflow.created.values()) == [1] * 3


@on_sqlite
def test_the_real_airflow_runs_nothing_twice_after_a_restore(live, backups):
    dagcue, name = live(), f"restore-{uuid.uuid4().hex[:8]}"
    dagcue.save(name, "sample_undated", partition={"grain": "key"}, conditions=[LOADED])
    backups.take()
    dagcue.emit("loaded", "k")
    eventually(lambda: dagcue.standing(rule=name) == "succeeded/run_succeeded", 180)
    run = dagcue.decision(rule=name)["run"]
    with backups.restore(dagcue) as restored:
        assert restored.decision(rule=name) is None
        restored.run().emit("loaded", "k")
        eventually(lambda: restored.standing(rule=name) == "succeeded/run_succeeded", 60)
        found = restored.decision(rule=name)["run"]
    assert (found["run_id"], found["started_at"]) == (run["run_id"], run["started_at"])

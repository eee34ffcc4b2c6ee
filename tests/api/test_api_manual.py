import json
import os
import re
import shutil
import subprocess

import pytest

from sandbox.replica import Replica, airflow_table
from sandbox.tether import wait_until
from tests.api.company import rule
from tests.support.paths import DOCS
from tests.support.service import on_sqlite

PAGE = (DOCS / "api.md").read_text(encoding="utf-8")


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_examples_launch_a_run(tmp_path, fake_airflow):
    fake_airflow.add_dag("etl_cleaning")
    (tmp_path / "dagcue.toml").write_text(airflow_table(fake_airflow.settings()))
    with Replica(tmp_path) as replica:
        env = {"PATH": os.environ["PATH"], "DAGCUE_URL": replica.url, "DAGCUE_TOKEN": replica.token}
        subprocess.run(["sh", "-ec", block("sh")], env=env, check=True)
        assert len(wait_until(lambda: fake_airflow.runs("etl_cleaning"), "the run", 60)) == 1


@on_sqlite
def test_the_error_shown_is_the_one_given(dagcue):
    assert dagcue.send("POST", "/v1/rules", rule(launch={"retires": 1})).json == json.loads(block("json"))

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from textwrap import dedent, indent

import pytest
from click.testing import CliRunner

from dagcue.cli.main import main
from dagcue.core.documents.read_yaml import read_yaml
from dagcue.core.rules.schema import parse_rule
from dagcue.core.rules.validation import rule_errors

HEAD = """\
from datetime import datetime, timedelta, timezone
import pendulum
from airflow import DAG
from airflow.decorators import dag, task, task_group
from airflow.models import Variable
from airflow.models.baseoperator import chain
from airflow.operators.bash import BashOperator
from airflow.operators.empty import EmptyOperator
from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor
from airflow.providers.common.sql.sensors.sql import SqlSensor
from airflow.providers.google.cloud.sensors.gcs import GCSObjectExistenceSensor
from airflow.providers.http.sensors.http import HttpSensor
from airflow.sensors.external_task import ExternalTaskSensor
from airflow.sensors.filesystem import FileSensor
from airflow.timetables.trigger import CronTriggerTimetable
from airflow.utils.state import State
from airflow.utils.task_group import TaskGroup
START = pendulum.datetime(2025, 1, 1, tz="UTC")
def wait(name, **more):
    return FileSensor(task_id=name, filepath=f"/in/{name}.csv", **more)
def work(name, **more):
    return BashOperator(task_id=name, bash_command="true", **more)
"""


@dataclass
class Imported:
    exit_code: int
    findings: list
    rules: list
    sources: list
    summary: dict
    tasks: list

    @property
    def rule(self):
        """The one rule that launches a DAG."""
        [rule] = [each for each in self.rules if "launch" in each]
        return rule

    @property
    def gates(self):
        """The gates, by the id of the sensor that each replaces."""
        return {each["labels"]["imported/task"]: each for each in self.rules if "launch" not in each}

    def named(self, name):
        [rule] = [each for each in self.rules if each["name"] == name]
        return rule

    def edit(self, rule):
        """Returns the finding that says how to edit a DAG for this rule."""
        [finding] = [it for it in self.findings if it["code"] == "edit_dag" and it["rule"] == rule]
        return finding

    @property
    def causes(self):
        """The cause for each task that was left, by its id."""
        return {it["task"]: it["cause"] for it in self.tasks if it["outcome"] == "left"}

    @property
    def conditions(self):
        """The rule's conditions, without their names."""
        return [{k: v for k, v in each.items() if k != "name"} for each in self.rule.get("conditions", [])]

    @property
    def warnings(self):
        """The messages of all the findings that are more than advice, as one text."""
        return " ".join(it["message"] for it in self.findings if it["severity"] != "advice")


class Importer:
    def __init__(self, root):
        self.dags, self.out = root / "dags", root / "drafts"
        self.dags.mkdir()

    def command(self, *options):
        arguments = ["import", str(self.dags), "--out", str(self.out), *options]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    def file(self, source, *options, version=2, head=HEAD):
        """Imports the source as a DAG file, and asserts that each written draft is a valid rule in shadow."""
        (self.dags / "etl.py").write_text(head + dedent(source))
        version_option = [f"--airflow-version={version}"] if version else []
        result = self.command("--json", "--force", *options, *version_option)
        reply = json.loads(result.stdout)
        for draft in reply["drafts"]:
            document = read_yaml((self.out / f"{draft['rule']['name']}.yaml").read_bytes())
            assert document == draft["rule"]
            rule = parse_rule(document)
            assert rule.shadow
            assert not list(rule_errors(rule, datetime.now(UTC)))
        rules = [draft["rule"] for draft in reply["drafts"]]
        return Imported(
            result.exit_code, reply["findings"], rules, reply["sources"], reply["summary"], reply["tasks"]
        )

    def dag(self, body="pass", *options, version=2, schedule="'0 2 * * *'", start="START", more=""):
        opening = f"with DAG('etl', schedule={schedule}, start_date={start}, {more}):\n"
        return self.file(opening + indent(dedent(body), "    "), *options, version=version)

    def sensor(self, kind, arguments, **dag):
        return self.dag(f"{kind}(task_id='ready', {arguments}) >> work('load')", **dag)


@pytest.fixture
def importer(tmp_path):
    return Importer(tmp_path)

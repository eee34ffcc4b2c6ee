"""Lint follows imports, and recommends `dagcue import` only where that works."""

from pathlib import Path

import pytest

SENSOR = "from airflow.sensors.filesystem import FileSensor\n"


def places(findings):
    return [(Path(each["file"]).name, each["line"], each["code"]) for each in findings]


@pytest.mark.parametrize("given", ["default_args=shared.ARGS", "start_date=shared.START"])
def test_a_moving_date_in_a_shared_module_is_reported_once(linter, given):
    linter.write("shared.py", b"import pendulum\nSTART = pendulum.now()\nARGS = {'start_date': START}")
    linter.write("a.py", f"import shared\nDAG('a', {given})")
    linter.write("b.py", "from shared import ARGS\nDAG('b', default_args=ARGS)")
    at_use = [("a.py", 3, "moving_start_date")] if "START" in given else []
    assert places(linter.findings()) == [*at_use, ("shared.py", 3, "moving_start_date")]


def test_a_call_into_another_file_is_followed_and_can_be_silenced_at_either_end(linter, tmp_path):
    helper = "import requests\ndef rate():\n    return requests.get('u'){}"
    linter.write("../lib/rates.py", helper.format("").encode())
    caller = linter.write("etl.py", "from rates import rate\nrate()")
    assert linter.findings() == []

    option = f"--path={tmp_path / 'lib'}"
    [finding] = linter.findings(option)
    assert places([finding]) == [("rates.py", 3, "parse_time_io")]
    assert f"the call on line 3 of {caller}" in finding["message"]

    linter.write("etl.py", "from rates import rate\nrate()  # dagcue: ignore[parse_time_io]")
    assert linter.findings(option) == []
    linter.write("etl.py", "from rates import rate\nrate()")
    linter.write("../lib/rates.py", helper.format("  # dagcue: ignore").encode())
    assert linter.findings(option) == []


@pytest.mark.parametrize(
    ("body", "codes"), [("pass", ["replaceable_sensor"]), ("def poke(self, context): ...", [])]
)
def test_a_subclass_in_the_plugins_is_a_sensor_unless_it_has_its_own_test(linter, body, codes):
    linter.write("../plugins/kinds.py", f"{SENSOR}class Landed(FileSensor):\n    {body}")
    assert linter.codes("from kinds import Landed\nLanded(task_id='a')") == codes


@pytest.mark.parametrize(
    ("path", "before", "advice"),
    [
        ("'/in/a'", "", "`dagcue import` drafts"),
        ("os.environ['FILE']", "", "--load-with"),
        ("'/in/a'", "BashOperator(task_id='first') >> ", "by hand"),
    ],
)
def test_import_is_recommended_only_for_a_sensor_that_it_translates(linter, path, before, advice):
    tasks = f"{before}FileSensor(task_id='a', filepath={path}) >> BashOperator(task_id='w')"
    linter.write("etl.py", f"{SENSOR}with DAG('etl', schedule='@yearly'):\n    {tasks}")
    schedule, sensor = linter.findings()
    assert (schedule["importable"], sensor["importable"]) == (True, "drafts" in advice)
    assert advice in sensor["fix"]


def test_nothing_is_promised_of_more_dags_than_are_tried(linter):
    linter.write("etl.py", "for n in range(21):\n    DAG(f'etl_{n}', schedule='@yearly')")
    [finding] = linter.findings()
    assert "importable" not in finding
    assert "says whether" in finding["fix"]


def test_import_is_not_recommended_for_a_schedule_that_it_cannot_take_over(linter):
    linter.write("etl.py", "DAG('etl', schedule='every now and then')")
    [finding] = linter.findings()
    assert "dagcue import" not in finding["fix"]


@pytest.mark.parametrize(
    ("arguments", "codes"),
    [
        ("", []),
        ("fetch=False", []),
        ("fetch=True", ["parse_time_io"]),
        ("True", ["parse_time_io"]),
        ("**options", ["parse_time_io"]),
    ],
)
def test_io_that_a_call_switches_off_is_not_reported(linter, arguments, codes):
    linter.write("rates.py", b"import requests\ndef rate(fetch=False):\n  if fetch:\n    requests.get('u')")
    assert linter.codes(f"from rates import rate\nrate({arguments})") == codes

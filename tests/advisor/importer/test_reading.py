import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dagcue.core.documents.read_yaml import read_yaml
from dagcue.gateways.sources.registry import SOURCE_TYPES


def moved(result):
    return sorted(it["name"] for it in result.rule.get("conditions", []))


@pytest.mark.parametrize(
    "body",
    [
        "work('w') << wait('a')",
        "EmptyOperator(task_id='start') >> wait('a') >> Label('then') >> work('w')",
        "chain(wait('a'), [work('v'), work('w')], work('x'))",
        "work('w').set_upstream([wait(name) for name in ['a']])",
        "with TaskGroup('g', prefix_group_id=False) as group:\n    wait('a')\ngroup >> work('w')",
        "@task_group(prefix_group_id=False)\ndef group():\n    wait('a')\ngroup() >> work('w')",
        "@task\ndef step(x=None): pass\nfirst = step()\nwait('a') >> first\nstep(first)",
        "built = from_elsewhere()\nwait('a') >> built\nbuilt >> work('w')",
        "waits = []\nfor name, on in {'a': True, 'b': False}.items():\n"
        "    if on:\n        waits.append(wait(name))\nwaits >> work('w')",
    ],
)
def test_a_sensor_at_the_head_is_moved_however_it_is_wired(importer, body):
    result = importer.dag(body)
    assert (moved(result), result.warnings) == (["a"], "")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("work('v') >> wait('a') >> work('w')", "in the middle of the DAG, after v"),
        ("chain(work('v'), EmptyOperator(task_id='e'), wait('a'), work('w'))", "in the middle"),
        ("with TaskGroup('g') as group:\n    wait('a') >> work('w')\nwork('v') >> group", "in the middle"),
        ("from_elsewhere() >> wait('a') >> work('w')", "in the middle"),
        ("wire(wait('a'), work('w'))", "code that was not read"),
        ("work('w', env={'A': wait('a').output})", "w uses its result"),
        ("if Variable.get('strict'):\n    wait('a') >> work('w')", "under an `if` or a loop"),
        ("for name in tables():\n    wait('a') >> work('w')", "under an `if` or a loop"),
        (
            "FileSensor(task_id='a') if Variable.get('strict') else None",
            "not imported",
        ),
    ],
)
def test_a_sensor_that_may_not_be_at_the_head_stays(importer, body, cause):
    result = importer.dag(body)
    assert moved(result) == []
    assert cause in result.warnings


def test_a_factory_gives_a_rule_for_each_dag(importer):
    result = importer.file("""
        SHOPS = {"east": 2, "West": 5}
        def build(shop, hour):
            @dag("load_%s" % shop, schedule="0 {} * * *".format(hour), start_date=START)
            def pipeline():
                wait(shop.lower()) >> work("load")
            return pipeline()
        for shop, hour in SHOPS.items():
            globals()[shop] = build(shop, hour)
    """)
    assert [(it["name"], it["schedule"]["cron"], it["conditions"][0]["path"]) for it in result.rules] == [
        ("load-east", "0 2 * * *", "east.csv"),
        ("load-west", "0 5 * * *", "west.csv"),
    ]


@pytest.mark.parametrize("dag_id", ["Path(__file__).stem", "os.path.basename(__file__).replace('.py', '')"])
def test_a_dag_may_be_named_after_its_file(importer, dag_id):
    source = f"import os\nfrom pathlib import Path\nDAG({dag_id}, schedule='@daily', start_date=START)"
    assert importer.file(source).rule["launch"]["dag"] == "etl"


def test_every_dag_gets_a_name_of_its_own(importer):
    ids = ["a_b", "a.b", "A-B", "订单", "日报", "x" * 200, "x" * 201, "__"]
    result = importer.file(f"for name in {ids!r}:\n    DAG(name, schedule='@daily', start_date=START)")
    assert [rule["launch"]["dag"] for rule in result.rules] == ids
    assert len(list(importer.out.iterdir())) == len(ids)


def test_any_task_id_gives_a_condition_name(importer):
    result = importer.dag(
        "[wait(name) for name in ['partition', '1st-load', 'in', 'a.b', 'a_b']] >> work('w')"
    )
    assert moved(result) == ["a_b", "a_b_2", "partition_2", "wait_1st_load", "wait_in"]


@pytest.mark.parametrize(
    "source",
    [
        "'a' * 999999999999; '{:999999999999}'.format(1); '%999999999999d' % 1; f'{1:999999999999}'",
        "x = 'ab'\nfor _ in range(100):\n    x = x + x\n    x = x.replace('a', x)",
        "x = 9\nfor _ in range(100):\n    x = x * x",
        "x = [1]\nfor _ in range(100):\n    x = [x, x, *x]\nuse(x)\nstr(x)",
        "def again():\n    again()\nagain()",
        "while True:\n    pass",
    ],
)
def test_a_costly_file_costs_little(importer, source):
    assert importer.file(source + "\nDAG('d', schedule='@daily', start_date=START)").rule["name"] == "d"


def test_endless_loops_are_a_finding(importer, monkeypatch):
    monkeypatch.setattr("dagcue.advisor.importer.static.expressions.MAX_STEPS", 5000)
    result = importer.file("[0 for a in range(999) for b in range(999) for c in range(999)]")
    assert [it["code"] for it in result.findings] == ["not_read"]


def test_nothing_is_run_changed_or_overwritten_unasked(importer, tmp_path):
    importer.dag(f"open({str(tmp_path / 'ran')!r}, 'w')")
    source, draft = (importer.dags / "etl.py").read_bytes(), importer.out / "etl.yaml"
    assert importer.command("--airflow-version=2").exit_code == 0

    draft.write_text("mine")
    result = importer.command("--airflow-version=2")
    assert (result.exit_code, draft.read_text()) == (1, "mine")
    assert "[not_written]" in result.stdout

    draft.unlink()
    draft.symlink_to(importer.dags / "etl.py")
    importer.command("--airflow-version=2.11.2", "--force", "--team=sales")
    assert read_yaml(draft.read_bytes())["team"] == "sales"
    assert (importer.dags / "etl.py").read_bytes() == source
    assert not (tmp_path / "ran").exists()


def test_a_dry_run_prints_the_rule_the_sources_and_the_edit(importer):
    importer.dag("[wait('a'), HttpSensor(task_id='b', endpoint='s', headers={'X-Key': 'k'})] >> work('w')")
    (importer.out / "etl.yaml").unlink()
    printed = importer.command("--airflow-version=2", "--dry-run").stdout
    assert not list(importer.out.iterdir())
    assert "shadow: true" in printed
    assert re.search(r"set schedule=None, and remove a \(line \d+\), b \(line \d+\)", printed)
    sources = tomllib.loads(re.search(r"\[sources\..*headers[^\n]*", printed, re.DOTALL)[0])["sources"]
    assert sources["files_in"] == {"type": "files", "url": "/in"}
    assert [SOURCE_TYPES[each["type"]].schema().validate(each) for each in sources.values()] == [{}, {}]


ARGUMENTS = {
    "DAG": "dag_id schedule start_date end_date catchup default_args params max_active_runs",
    "SqlSensor": "conn_id sql parameters success fail_on_empty timeout poke_interval soft_fail task_id",
    "FileSensor": "filepath fs_conn_id recursive trigger_rule execution_timeout poll_interval default_args",
    "S3KeySensor": "bucket_key bucket_name wildcard_match",
    "HttpSensor": "endpoint method headers request_params response_check http_conn_id",
    "ExternalTaskSensor": "external_dag_id external_task_ids allowed_states "
    "execution_delta execution_date_fn",
}
VALID_ARGUMENTS = {
    "DAG": "dag_id='d', schedule='@weekly', start_date=START",
    "SqlSensor": "conn_id='c', sql='select 1'",
    "FileSensor": "filepath='a'",
    "S3KeySensor": "bucket_key='a', bucket_name='b'",
    "HttpSensor": "endpoint='a'",
    "ExternalTaskSensor": "external_dag_id='a'",
}
ODD_VALUES = [
    *(
        "None",
        "-1",
        "1e999",
        "b'x'",
        "''",
        "'\\ud800\\0'",
        "'{{'",
        "'{{ ds[0] }}\\x1b'",
        "[]",
        "[[1], None]",
        "{1: [2]}",
    ),
    *(
        "unknown.x",
        "unknown()",
        "a.b()()",
        "lambda: 1",
        "lambda x: x",
        "timedelta(days=900000)",
        "datetime(9999, 12, 31)",
    ),
    *("datetime(1, 1, 1)", "{'a': a.b()()}", "'{{ macros.ds_add(ds, 99999999) }}'", "'\\0.sql'", "..."),
]


@settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_any_argument_gives_a_valid_draft_or_a_finding(importer, data):
    kind = data.draw(st.sampled_from(sorted(ARGUMENTS)))
    name, value = data.draw(st.sampled_from(ARGUMENTS[kind].split())), data.draw(st.sampled_from(ODD_VALUES))
    odd = f"{kind}(**{{**dict({VALID_ARGUMENTS[kind]}), {name!r}: {value}}})"
    dag, sensor = (odd, "wait('a')") if kind == "DAG" else (f"DAG({VALID_ARGUMENTS['DAG']})", odd)
    result = importer.file(f"with {dag}:\n    {sensor} >> work('w')")
    assert result.rules or result.warnings


def test_every_code_is_in_the_manual():
    manual = (Path(__file__).parents[3] / "docs/importing.md").read_text()
    codes = ("edit_dag", "differs", "not_translated", "version_needed", "nothing_to_import", "not_written")
    assert [code for code in codes if f"| `{code}` |" not in manual] == []

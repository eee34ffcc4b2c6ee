"""Import follows a DAG file's imports, classes and early exits without running anything."""

import json
from textwrap import dedent

import pytest

from dagcue.advisor.importer.static.files import read_files
from dagcue.advisor.lint.files import DagFiles

HEAD = "from airflow import DAG\nfrom airflow.sensors.external_task import ExternalTaskSensor as Wait\n"


@pytest.fixture
def project(tmp_path):
    """Writes files under a project's root, and returns what is read from its `dags` folder."""

    def read(files, *extra):
        for name, source in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(dedent(source))
        return read_files(
            DagFiles("glob", tuple(tmp_path / each for each in extra)).read([tmp_path / "dags"])
        )

    return read


def etl(body):
    lines = "".join(f"    {line}\n" for line in dedent(body).splitlines())
    return f"{HEAD}with DAG('etl', schedule='@daily') as dag:\n{lines}"


def tasks(reading):
    [(_, dag)] = reading.dags
    return dag.tasks


SHARED = {
    "dags/team/__init__.py": "from .names import UPSTREAM as EXPORTED",
    "dags/team/names.py": "UPSTREAM = 'orders'\n_HIDDEN = 'orders'",
    "dags/bare/deep/names.py": "from ...team.names import *",
    "dags/listed.py": "__all__ = ['UPSTREAM']\nUPSTREAM = 'orders'\nWait = None",
    "dags/ping.py": "UPSTREAM = 'orders'\nimport pong\nAGAIN = pong.ECHO",
    "dags/pong.py": "from ping import UPSTREAM as ECHO",
    "dags/.airflowignore": "listed.py",
    "plugins/company.py": "class Names:\n    UPSTREAM = 'orders'",
    "lib/extra.py": "def upstream(name='Orders'):\n    return name.lower()",
}


@pytest.mark.parametrize(
    ("statement", "value"),
    [
        ("from team.names import UPSTREAM", "UPSTREAM"),
        ("from .names import UPSTREAM as U", "U"),
        ("from . import names", "names.UPSTREAM"),
        ("from names import UPSTREAM", "UPSTREAM"),
        ("import team.names", "team.names.UPSTREAM"),
        ("import team.names as n", "n.UPSTREAM"),
        ("from team import EXPORTED", "EXPORTED"),
        ("from dags.team import names", "names.UPSTREAM"),
        ("from bare.deep.names import *", "UPSTREAM"),
        ("from listed import *", "UPSTREAM"),
        ("from ping import AGAIN", "AGAIN"),
        ("from company import Names", "Names.UPSTREAM"),
        ("from plugins.company import Names", "Names().UPSTREAM"),
        ("from extra import upstream", "upstream()"),
    ],
)
def test_a_constant_is_found_however_it_is_imported(project, statement, value):
    source = etl(f"{statement}\nWait(task_id='w', external_dag_id={value})")
    [sensor] = tasks(project(SHARED | {"dags/team/etl.py": source}, "lib"))
    assert sensor.args["external_dag_id"] == "orders"


@pytest.mark.parametrize(
    "statement", ["from outside import X", "from linked import X", "from ..outside import X"]
)
def test_nothing_outside_the_roots_is_read(project, tmp_path, statement):
    project({"outside.py": "X = 'orders'", "dags/empty.py": ""})
    (tmp_path / "dags/linked.py").symlink_to(tmp_path / "outside.py")
    [sensor] = tasks(project({"dags/etl.py": etl(f"{statement}\nWait(task_id='w', external_dag_id=X)")}))
    assert not isinstance(sensor.args["external_dag_id"], str)


def test_what_one_file_changes_in_a_shared_module_stays_in_that_file(project):
    use = HEAD + "import shared\n{}\nDAG(shared.NAME, default_args=shared.ARGS)"
    reading = project(
        {
            "dags/shared.py": "NAME = 'plain'\nARGS = {'timeout': 60}",
            "dags/a.py": use.format("shared.ARGS['timeout'] = 5\nshared.NAME = 'changed'"),
            "dags/b.py": use.format(""),
        }
    )
    found = [(dag.args["dag_id"], dag.default_args["timeout"]) for _, dag in reading.dags]
    assert found == [("changed", 5), ("plain", 60)]


def test_a_factorys_dag_is_at_the_call_and_its_tasks_are_in_the_factory(project):
    factory = HEAD + "def build(name):\n    with DAG(name):\n        Wait(task_id='w')"
    caller = "# An Airflow DAG.\nfrom factory import build\nbuild('etl')"
    reading = project({"dags/factory.py": factory, "dags/etl.py": caller})
    [(_, dag)] = reading.dags
    assert [(each.file.name, each.line) for each in (dag, *dag.tasks)] == [("etl.py", 3), ("factory.py", 5)]
    assert reading.findings == []


def test_importing_another_dag_file_does_not_repeat_its_dag(project):
    reading = project(
        {
            "dags/a.py": HEAD + "from b import NAME\nDAG(NAME + '2')",
            "dags/b.py": HEAD + "NAME = 'b'\nDAG(NAME)",
        }
    )
    assert [dag.args["dag_id"] for _, dag in reading.dags] == ["b2", "b"]


def test_a_broken_helper_is_reported_once_and_an_endless_chain_of_imports_ends(project):
    chain = {f"dags/m{n}.py": f"from m{n + 1} import X" for n in range(300)}
    use = HEAD + "import broken\nfrom m0 import X\nDAG('{}')"
    reading = project(
        chain | {"dags/broken.py": "def", "dags/a.py": use.format("a"), "dags/b.py": use.format("b")}
    )
    assert (len(reading.dags), [each.code for each in reading.files.findings]) == (2, ["syntax_error"])


SUBCLASSES = """
    class Patient(Wait):
        HOURS = 2
        def __init__(self, *, team, mode="reschedule", **kwargs):
            kwargs.setdefault("timeout", self.HOURS * 3600)
            super().__init__(external_dag_id=self.name_of(team), mode=mode, **kwargs)
            self.poke_interval = 300
        @staticmethod
        def name_of(team):
            return f"{team}_daily"
    class MorePatient(Patient):
        HOURS = 5
"""


def test_a_subclass_is_its_base_with_the_arguments_that_it_passes_on(project):
    body = "from kinds import *\nMorePatient(task_id='w', team='sales', default_args={'mode': 'poke'})"
    [sensor] = tasks(project({"plugins/kinds.py": HEAD + dedent(SUBCLASSES), "dags/etl.py": etl(body)}))
    assert (sensor.kind, sensor.subclass, sensor.why_custom) == ("ExternalTaskSensor", "MorePatient", None)
    assert (sensor.file.name, sensor.line) == ("etl.py", 5)
    given = [sensor.get(name) for name in ("external_dag_id", "timeout", "poke_interval", "mode")]
    assert given == ["sales_daily", 18000, 300, "poke"]


@pytest.mark.parametrize(
    ("definition", "why"),
    [
        ("class Mine(Wait):\n    @provide_session\n    def poke(self, context): ...", "its own poke method"),
        (
            "class Mixin:\n    def execute(self, context): ...\nclass Mine(Mixin, Wait): ...",
            "its own execute",
        ),
        ("class Mine(Wait):\n    def _get_dttm_filter(self, context): ...", "its own _get_dttm_filter"),
        ("from vendor import Mixin\nclass Mine(Mixin, Wait): ...", "inherits from vendor.Mixin"),
    ],
)
def test_a_subclass_that_may_wait_in_its_own_way_says_why(project, definition, why):
    [sensor] = tasks(project({"dags/etl.py": etl(f"{definition}\nMine(task_id='w')")}))
    assert sensor.is_sensor
    assert why in sensor.why_custom


def test_a_task_has_the_id_that_airflow_gives_it(project):
    body = """
        from airflow.decorators import task_group
        from airflow.utils.task_group import TaskGroup
        with TaskGroup("outer") as outer:
            with TaskGroup(group_id="inner"):
                Wait(task_id="a")
            with TaskGroup("flat", prefix_group_id=False):
                Wait(task_id="b")
        Wait(task_id="c", task_group=outer)
        @task_group
        def twice():
            Wait(task_id="d")
        twice(), twice()
    """
    assert [(task.id, task.group_ids) for task in tasks(project({"dags/etl.py": etl(body)}))] == [
        ("outer.inner.a", ("outer", "outer.inner")),
        ("b", ("outer", "outer.flat")),
        ("outer.c", ("outer",)),
        ("twice.d", ("twice",)),
        ("twice__1.d", ("twice__1",)),
    ]


@pytest.mark.parametrize(
    ("first", "certain", "uncertain"),
    [
        ("if name == 'b': continue", "ac", ""),
        ("if name == 'b': break", "a", ""),
        ("if name == 'b' and unknown(): continue", "ac", "b"),
        ("if name == 'b' and unknown(): break", "a", "bc"),
        ("if name == 'b' and unknown(): return", "a", "bc"),
        ("if unknown(): raise ValueError", "abc", ""),
        ("for other in unknown(): break", "abc", ""),
        ("try: check(name)\n        except ValueError: continue", "", "abc"),
    ],
)
def test_a_task_after_an_exit_that_may_be_taken_is_uncertain(project, first, certain, uncertain):
    loop = f"for name in ['a', 'b', 'c']:\n        {first}\n        Wait(task_id=name)"
    body = f"def build():\n    {loop}\nbuild()"
    found = tasks(project({"dags/etl.py": etl(body)}))
    assert "".join(task.id for task in found if not task.why_unmovable) == certain
    assert "".join(task.id for task in found if task.why_unmovable) == uncertain


@pytest.mark.parametrize(
    ("body", "value"),
    [
        (
            "@dataclass\nclass Job:\n    name: str\n    team: str = 'x'\nV = Job('a').name + Job('b').team",
            "ax",
        ),
        ("class Team(Enum):\n    SALES = 'sales'\nV = Team.SALES.value", "sales"),
        ("A = {'k': {'v': 'a'}}\nB = deepcopy(A)\nB['k']['v'] = 'b'\nV = A['k']['v'] + B['k']['v']", "ab"),
        ("Job = namedtuple('Job', 'name, team')\nV = Job('a', team='b').team", "b"),
        ("V = ''.join(sorted(set(['a']) | set(['b', 'c']) - set(sum([['c'], ['d']], []))))", "ab"),
        ("V = 'a' if isinstance(['x'], list) and not isinstance('x', list) else 'b'", "a"),
        ("V = 'a' if isinstance(('x',), list) else 'b'", None),
        ("import functools, operator\nV = functools.reduce(operator.iadd, [['a'], ['b']], [])[1]", "b"),
        ("def join(a, b): return a + b\nV = partial(join, b='b')('a')", "ab"),
        ("V = 'a'\ndef change():\n    global V\n    V = 'b'\nchange()", None),
        ("def pick():\n    if unknown():\n        return 'a'\n    return 'b'\nV = pick()", None),
        ("def names():\n    yield 'a'\nV = names() or 'b'", None),
    ],
)
def test_a_value_is_right_or_else_unknown(project, body, value):
    body = f"from collections import namedtuple\n{body}"
    imports = "from copy import deepcopy\nfrom enum import Enum\nfrom functools import partial\n"
    [sensor] = tasks(project({"dags/etl.py": etl(f"{imports}{body}\nWait(task_id='w', external_dag_id=V)")}))
    found = sensor.args["external_dag_id"]
    assert (found if isinstance(found, str) else None) == value


def test_a_partial_of_an_operator_builds_a_task_only_when_called(project):
    body = "from functools import partial\nwait = partial(Wait, task_id='w')\nwait(external_dag_id='a')"
    [sensor] = tasks(project({"dags/etl.py": etl(body)}))
    assert (sensor.kind, sensor.args["external_dag_id"]) == ("ExternalTaskSensor", "a")


def test_a_sensor_in_a_branch_that_is_not_taken_is_not_reported_as_missed(project):
    body = "def add(waits):\n    if waits:\n        Wait(task_id='w')\nadd(False)"
    assert project({"dags/etl.py": etl(body)}).findings == []


def test_a_dependency_that_may_not_be_made_keeps_the_sensor_in_the_dag(importer):
    result = importer.dag("a, w = wait('a'), work('w')\nif Variable.get('strict'):\n    a >> w")
    assert "it is put before w under an `if`" in result.warnings


def test_a_value_that_is_not_found_suggests_loading_and_path_finds_it(importer, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/names.py").write_text("FILE = '/in/orders.csv'")
    result = importer.dag("from names import FILE\nFileSensor(task_id='a', filepath=FILE) >> work('w')")
    assert any("--load-with" in each["fix"] for each in result.findings)
    reply = importer.command("--json", "--dry-run", "--airflow-version=2", f"--path={tmp_path / 'lib'}")
    assert json.loads(reply.stdout)["drafts"][0]["rule"]["conditions"][0]["path"] == "orders.csv"

import ast
import subprocess
import sys
import zipfile

import pytest

from sandbox.airflow_install import PROVIDER

SOURCES = sorted((PROVIDER / "src" / "airflow_provider_dagcue").glob("*.py"))


def test_the_provider_imports_nothing_of_dagcue_and_only_what_it_declares():
    imported = set()
    for node in (node for file in SOURCES for node in ast.walk(ast.parse(file.read_text()))):
        if isinstance(node, ast.Import):
            imported.update(each.name.partition(".")[0] for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            imported.add(node.module.partition(".")[0])
    outside = imported - sys.stdlib_module_names - {"airflow_provider_dagcue"}
    assert outside == {"airflow", "asgiref", "jinja2", "requests", "tenacity"}


@pytest.mark.heavy
def test_the_wheel_has_every_module_and_the_entry_point(tmp_path):
    command = [sys.executable, "-m", "uv", "build", "--quiet", "--out-dir", str(tmp_path), str(PROVIDER)]
    subprocess.run(command, check=True)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = {name.rpartition("/")[2]: name for name in archive.namelist()}
        assert {file.name for file in SOURCES} | {"py.typed"} <= names.keys()
        assert b"[apache_airflow_provider]" in archive.read(names["entry_points.txt"])

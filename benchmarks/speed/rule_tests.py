"""The benchmark of `dagcue test`: a month of ten daily rules, against `dagcue validate` on the same files."""

import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.bench import Bench, in_turns
from benchmarks.speed.results import Result, at_most, p50
from benchmarks.speed.service import Json, rule
from dagcue.core.documents.write import write_yaml

_RULES, _DAYS = 10, 30
_ROWS = {"type": "row_count", "source": "warehouse", "table": "orders", "min": 50, "otherwise": "skip"}


def _write_files(folder: Path, finishing: bool) -> None:
    """Writes the rules, and a test in which each launches daily. With `finishing`, it ends every run."""
    names = [f"daily-{n}" for n in range(_RULES)]
    steps: list[Json] = [{"observe": {"rule": name, "condition": "c0", "value": 50}} for name in names]
    for name in names:
        document = rule(name, _ROWS, grain="day", schedule={"cron": "0 2 * * *"})
        (folder / f"{name}.yaml").write_text(write_yaml(document))
    for _ in range(_DAYS):
        steps += [{"wait": "1d"}, *({"finish": {"rule": name}} for name in names if finishing)]
    steps += [{"expect": {"rule": name, "partition": f"2027-03-{_DAYS}", "runs": 1}} for name in names]
    (folder / "month.test.yaml").write_text(
        write_yaml({"test": "A month", "start": "2027-03-01", "steps": steps})
    )


def rule_tests(bench: Bench) -> Iterator[Result]:
    """Times both commands in turns, each as a new process."""
    for finishing, detail in ((False, ""), (True, ", with a step that ends each run")):
        seconds = defaultdict(list)
        with TemporaryDirectory() as folder:
            _write_files(Path(folder), finishing)
            for command in in_turns(["test", "validate"], bench.size(5, 1)):
                began = time.perf_counter()
                subprocess.run(
                    [sys.executable, "-m", "dagcue", command, folder], check=True, capture_output=True
                )
                seconds[command].append(time.perf_counter() - began)
        test, validate = p50(seconds["test"]), p50(seconds["validate"])
        work = f"`dagcue test` for a month of ten daily rules{detail}"
        yield at_most(3, work, test / validate, f"{test:.2f} s", f"`dagcue validate`: {validate:.2f} s")

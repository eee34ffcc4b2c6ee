"""Summarises a sample as figures for each stage. This is what `--save` writes and `--compare` reads."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from statistics import median
from typing import Any

from dagcue.advisor.doctor.probe import parse_time
from dagcue.advisor.doctor.xcoms import XComUsage
from dagcue.advisor.latency.sample import Sample
from dagcue.advisor.latency.stages import TASK_STAGES, Stage, Timing
from dagcue.core.documents.read import read_json
from dagcue.core.errors import Invalid, Malformed


@dataclass(frozen=True)
class Figures:
    """The statistics of one stage. The times are in seconds."""

    samples: int
    p50: float
    p95: float
    # The median, over runs, of this stage's time on the run's critical path.
    per_run: float


@dataclass(frozen=True)
class Summary:
    """The figures of a DAG's runs. Its fields, and those of `Figures`, are the keys of the saved JSON."""

    airflow: str
    dag: str
    runs: int
    # When the newest run started.
    until: datetime | None
    stages: Mapping[Stage, Figures]
    # The medians over the runs whose XComs were measured.
    xcom_count: float | None = None
    xcom_bytes: float | None = None

    @property
    def per_run(self) -> float:
        """The length of a typical run in seconds: the sum of the stages' medians."""
        return sum(figures.per_run for figures in self.stages.values())

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"until": self.until.isoformat() if self.until else None}


def percentile(values: Sequence[float], share: float) -> float:
    """Returns a percentile by the nearest-rank method, so it is always a value that was measured."""
    return sorted(values)[max(math.ceil(share * len(values)), 1) - 1]


def summarise(sample: Sample) -> Summary:
    """Computes the figures of each stage that has samples, and the median XCom usage."""
    timings = sample.timings
    usages = [usage for usage in sample.xcoms.values() if isinstance(usage, XComUsage)]
    return Summary(
        airflow=sample.airflow,
        dag=sample.details.dag.id,
        runs=len(timings),
        until=max((timing.run.started_at for timing in timings if timing.run.started_at), default=None),
        stages={stage: figures for stage in Stage if (figures := _figures(stage, timings))},
        xcom_count=median(usage.count for usage in usages) if usages else None,
        xcom_bytes=median(usage.size for usage in usages) if usages else None,
    )


def _figures(stage: Stage, timings: Sequence[Timing]) -> Figures | None:
    values = [
        interval.seconds for timing in timings for interval in timing.intervals if interval.stage is stage
    ]
    if not values:
        return None
    # For a task stage, a run without it counts as zero: a run with no retry spent no time on retries. For the
    # other stages such a run is left out: one that dagcue did not launch says nothing about dagcue.
    paths = [
        sum(interval.seconds for interval in timing.path if interval.stage is stage) for timing in timings
    ]
    per_run = median(paths if stage in TASK_STAGES else values)
    p50, p95 = percentile(values, 0.5), percentile(values, 0.95)
    return Figures(len(values), round(p50, 3), round(p95, 3), round(per_run, 3))


def dump(summary: Summary) -> str:
    return json.dumps({"latency": summary.as_json()}, indent=2) + "\n"


def load(raw: bytes) -> Summary:
    """Parses a file written by `--save` or the output of `--json`. Raises `Malformed` for anything else."""
    try:
        saved = read_json(raw, unique_keys=True)["latency"]
        stages = {
            Stage(name): Figures(
                int(_amount(figures["samples"])),
                *(_amount(figures[key]) for key in ("p50", "p95", "per_run")),
            )
            for name, figures in saved["stages"].items()
        }
        xcom = (None if saved[key] is None else _amount(saved[key]) for key in ("xcom_count", "xcom_bytes"))
        names = (saved["airflow"].strip(), saved["dag"].strip())
        summary = Summary(*names, int(_amount(saved["runs"])), parse_time(saved["until"]), stages, *xcom)
    except (LookupError, TypeError, ValueError, AttributeError, Invalid):
        raise Malformed(
            "it is not in the format that `dagcue latency --save` writes. Save it again."
        ) from None
    if not summary.stages:
        raise Malformed("it holds no runs to compare with.")
    return summary


def _amount(value: object) -> float:
    """Returns a saved number. Raises ValueError if it is not a number, is negative or is absurdly large."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e15:
        raise ValueError
    return value

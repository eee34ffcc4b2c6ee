"""The figures of a sample. This is what `--save` writes and `--compare` reads."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from statistics import median
from typing import Any

from dagcue.advisor.doctor.probe import instant
from dagcue.advisor.doctor.xcoms import Volume
from dagcue.advisor.latency.sample import Sample
from dagcue.advisor.latency.stages import OF_TASKS, Stage, Timing
from dagcue.core.documents.read import read_json
from dagcue.core.errors import Invalid, Malformed


@dataclass(frozen=True)
class Figures:
    """In seconds."""

    samples: int
    p50: float
    p95: float
    # The median, over runs, of this stage's time on the run's critical path.
    per_run: float


@dataclass(frozen=True)
class Summary:
    airflow: str
    dag: str
    runs: int
    # When the newest of them started.
    until: datetime | None
    stages: Mapping[Stage, Figures]
    # The median per run.
    xcom_count: float | None = None
    xcom_bytes: float | None = None

    @property
    def per_run(self) -> float:
        return sum(figures.per_run for figures in self.stages.values())

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"until": self.until and self.until.isoformat()}


def percentile(values: Sequence[float], share: float) -> float:
    """By nearest rank, so that it is always a value that was measured."""
    return sorted(values)[max(math.ceil(share * len(values)), 1) - 1]


def summarise(sample: Sample) -> Summary:
    timings = sample.timings
    volumes = [volume for volume in sample.xcoms.values() if isinstance(volume, Volume)]
    return Summary(
        airflow=sample.airflow,
        dag=sample.shape.dag.id,
        runs=len(timings),
        until=max((it.run.started_at for it in timings if it.run.started_at), default=None),
        stages={stage: figures for stage in Stage if (figures := _figures(stage, timings))},
        xcom_count=median(it.count for it in volumes) if volumes else None,
        xcom_bytes=median(it.size for it in volumes) if volumes else None,
    )


def _figures(stage: Stage, timings: Sequence[Timing]) -> Figures | None:
    values = [piece.seconds for timing in timings for piece in timing.pieces if piece.stage is stage]
    if not values:
        return None
    # A run with no retry spent nothing on retries. One that dagcue did not launch says nothing of dagcue.
    paths = [sum(it.seconds for it in timing.path if it.stage is stage) for timing in timings]
    per_run = median(paths if stage in OF_TASKS else values)
    return Figures(
        len(values), *(round(it, 3) for it in (percentile(values, 0.5), percentile(values, 0.95), per_run))
    )


def dump(summary: Summary) -> str:
    return json.dumps({"latency": summary.as_json()}, indent=2) + "\n"


def load(raw: bytes) -> Summary:
    """Takes the output of `--json` too."""
    try:
        saved = read_json(raw, unique_keys=True)["latency"]
        stages = {
            Stage(name): Figures(
                int(_amount(it["samples"])), *(_amount(it[key]) for key in ("p50", "p95", "per_run"))
            )
            for name, it in saved["stages"].items()
        }
        xcom = (None if saved[key] is None else _amount(saved[key]) for key in ("xcom_count", "xcom_bytes"))
        names = (saved["airflow"].strip(), saved["dag"].strip())
        summary = Summary(*names, int(_amount(saved["runs"])), instant(saved["until"]), stages, *xcom)
    except (LookupError, TypeError, ValueError, AttributeError, Invalid):
        raise Malformed("it is not as `dagcue latency --save` writes it. Save it again.") from None
    if not summary.stages:
        raise Malformed("it holds no runs to compare with.")
    return summary


def _amount(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e15:
        raise ValueError
    return value

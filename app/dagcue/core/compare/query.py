"""The request for a comparison, the fields that it is read from, and its limits."""

from dataclasses import dataclass

from dagcue.core import fields
from dagcue.core.errors import quoted
from dagcue.core.time.date_parsing import ParsedDate, parse_date_text

DEFAULT_PARTITIONS = 30
MAX_DECISIONS = 1000
MAX_RUNS = 2000
MAX_TASK_INSTANCES = 20_000
# Each task instance that was tried more than once costs a call.
MAX_TRY_LISTS = 100
MAX_NAMED_TASKS = 50

NARROW = "Ask for a shorter range, with from and to."


def _task_ids(text: str) -> tuple[str, ...]:
    ids = tuple(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
    if not 0 < len(ids) <= MAX_NAMED_TASKS:
        raise ValueError(f"{quoted(text)} is not 1 to {MAX_NAMED_TASKS} task ids with commas between them.")
    return ids


class CompareQuery(fields.Strict):
    first = fields.text(
        f"The first date or time at which a partition may begin. Default: the newest {DEFAULT_PARTITIONS}.",
        parse_date_text,
        data_key="from",
        shape={"examples": ["2027-03-01"]},
    )
    last = fields.text(
        "The last such date or time.", parse_date_text, data_key="to", shape={"examples": ["2027-03-31"]}
    )
    member = fields.member("Only this member.")
    dag = fields.airflow_id("The DAG to compare with. Default: the label `imported/dag`, and `launch`.")
    tasks = fields.text(
        "The sensors that the rule stands for, with commas between them. Default: the label "
        "`imported/task`, or else those that every other task waits for.",
        _task_ids,
        longest=1000,
        data_key="task",
    )
    airflow = fields.text("The Airflow that runs the DAG. Default: the rule's, or `default` for a gate.")


@dataclass(frozen=True)
class CompareRequest:
    """What `CompareQuery` has loaded."""

    first: ParsedDate | None = None
    last: ParsedDate | None = None
    member: str | None = None
    dag: str | None = None
    tasks: tuple[str, ...] = ()
    airflow: str | None = None

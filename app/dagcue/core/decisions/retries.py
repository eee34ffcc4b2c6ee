"""Says whether dagcue will retry the failed runs that a `dag` condition with `fail_on` has found."""

from dataclasses import dataclass

from dagcue.core.decisions.decision import Decision
from dagcue.core.states import State


@dataclass(frozen=True)
class RetryAhead:
    """A read of the decisions that launched some failed runs. The answer is whether another run may come."""

    airflow: str
    dag: str
    run_ids: tuple[str, ...]


def may_run_again(read: RetryAhead, latest: Decision, retries: int) -> bool:
    """Judges the latest attempt of a partition that launched one of the runs, if its rule has `retries`."""
    run = latest.launched_run
    if latest.next_attempt_by:
        return True
    if run and run.dag == read.dag and run.run_id not in read.run_ids:
        # Airflow's answer may be older than this run.
        return True
    if latest.ended:
        return False
    # The failure may not have reached the decision yet, or be that of one task in a run that goes on.
    return latest.state is not State.LAUNCHED or latest.retries_used < retries

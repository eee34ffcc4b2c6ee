"""The calls that get one run into Airflow. No transaction is open here."""

from collections.abc import Callable

from dagcue.core.airflow import Absent, Broken, Conflict, Run, Unavailable
from dagcue.core.decisions.launch_outcome import Send, SendResult
from dagcue.core.decisions.run_request import run_request
from dagcue.core.time.instant import Clock
from dagcue.gateways.airflow.connection import AirflowConnection


def send_run(
    airflow: AirflowConnection, send: Send, still_ours: Callable[[], bool], clock: Clock
) -> SendResult | None:
    """None if the claim was lost before the POST."""
    request = run_request(send.decision)

    def look() -> Run | Absent | Unavailable:
        return airflow.call(request.run_id, lambda: airflow.client.run(request.dag, request.run_id))

    at = clock()
    if send.repeat:
        found = look()
        if not isinstance(found, Absent):
            return SendResult(found, at)
        if send.hold:
            return SendResult(send.hold, at)
    # After a long freeze another worker may have made the run, and someone may have deleted it since.
    if not still_ours():
        return None
    outcome = airflow.call(request.run_id, lambda: airflow.client.trigger(request))
    if isinstance(outcome, Absent | Broken):
        airflow.forget(("dag", request.dag))
    if isinstance(outcome, Run) or (isinstance(outcome, Unavailable) and not outcome.reached):
        return SendResult(outcome, at)
    if not (send.repeat or isinstance(outcome, Conflict | Unavailable)):
        return SendResult(outcome, at)
    # Airflow words a repeat, a taken date and a broken DAG alike. Only the run id tells them apart.
    at, found = clock(), look()
    if isinstance(found, Run):
        return SendResult(found, at)
    if isinstance(found, Unavailable) and not isinstance(outcome, Unavailable):
        return SendResult(Unavailable(found.cause, reached=True), at)
    return SendResult(outcome, at)

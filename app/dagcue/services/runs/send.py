"""Step 7 of 8 from an event to a run: makes the calls that create one run in Airflow.

Before it, `runs.admit` has committed what is to be sent, and `runs.launch` has handed it to a thread. No
transaction is open here. The run id never changes, so Airflow refuses a second POST of it, and a GET can
settle any doubt about whether a POST worked. After it, `runs.launch` stores the result, and `runs.follow`
polls the run.
"""

from collections.abc import Callable

from dagcue.core.airflow import Absent, Broken, Conflict, Run, Unavailable
from dagcue.core.decisions.launch_outcome import Send, SendResult
from dagcue.core.decisions.run_request import run_request
from dagcue.core.time.instant import Clock
from dagcue.gateways.airflow.connection import AirflowConnection


def send_run(
    airflow: AirflowConnection, send: Send, holds_lease: Callable[[], bool], clock: Clock
) -> SendResult | None:
    """Creates the run, or finds that it exists already, and returns what Airflow answered.

    If an earlier POST may have arrived, it looks the run up first. It returns None if the lease on the
    decision was lost before the POST.
    """
    request = run_request(send.decision)

    def get_run() -> Run | Absent | Unavailable:
        return airflow.call(request.dag, lambda: airflow.client.run(request.dag, request.run_id))

    at = clock()
    if send.repeat:
        found = get_run()
        if not isinstance(found, Absent):
            return SendResult(found, at)
        if send.hold:
            return SendResult(send.hold, at)
    # If this process froze for long, another worker may have created the run, and someone may have deleted it
    # since. A POST would then run it a second time.
    if not holds_lease():
        return None
    outcome = airflow.call(request.dag, lambda: airflow.client.trigger(request))
    if isinstance(outcome, Absent | Broken):
        airflow.forget(("dag", request.dag))
    never_arrived = isinstance(outcome, Unavailable) and not outcome.reached
    if isinstance(outcome, Run) or never_arrived:
        return SendResult(outcome, at)
    run_may_exist = send.repeat or isinstance(outcome, Conflict | Unavailable)
    if not run_may_exist:
        return SendResult(outcome, at)
    # Airflow answers alike for a repeated run id, a taken logical date and a broken DAG. Only looking up the
    # run id tells them apart.
    at, found = clock(), get_run()
    if isinstance(found, Run):
        return SendResult(found, at)
    if isinstance(found, Unavailable) and not isinstance(outcome, Unavailable):
        return SendResult(Unavailable(found.cause, reached=True), at)
    return SendResult(outcome, at)

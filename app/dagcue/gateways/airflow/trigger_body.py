"""A `RunRequest` as the body that each version of Airflow wants."""

import json
from typing import Any

from dagcue.core.airflow import RunRequest


def request_error(request: RunRequest) -> str | None:
    """Why it must not be sent at all."""
    if not request.run_id:
        return "The run id is empty, and Airflow would make one up at every attempt"
    try:
        json.dumps(dict(request.conf), allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError):
        # Airflow answers these with a 500 or stores another value, by its version and database.
        return "conf holds a value that JSON cannot carry, such as NaN or broken Unicode"
    return None


def body(request: RunRequest, is_2: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {"dag_run_id": request.run_id, "conf": dict(request.conf)}
    # Airflow 3 requires the field, even as null. Airflow 2 refuses a null.
    if request.logical_date or not is_2:
        fields["logical_date"] = request.logical_date and request.logical_date.isoformat()
    if request.interval:
        fields["data_interval_start"], fields["data_interval_end"] = (
            at.isoformat() for at in request.interval
        )
    if request.note:
        # A note that Airflow cannot store must not cost the run.
        fields["note"] = request.note.replace("\0", "")[:1000]
    return fields

"""A dagcue that gives each POST a new run id, to show that the trial can fail.

It still looks for the run under the true id, so every reply that is lost leads to a second run.
"""

import uuid
from dataclasses import replace
from unittest.mock import patch

from dagcue.cli.main import main
from dagcue.core.airflow import RunRequest
from dagcue.gateways.airflow.client import Airflow

_trigger = Airflow.trigger


def _with_a_new_id(airflow: Airflow, request: RunRequest) -> object:
    return _trigger(airflow, replace(request, run_id=f"{request.run_id}_{uuid.uuid4().hex}"))


with patch.object(Airflow, "trigger", _with_a_new_id):
    main()

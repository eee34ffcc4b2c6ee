"""Routes for the configured Airflows."""

from typing import Any

from marshmallow import Schema

from dagcue.api import reply_fields
from dagcue.api.routes import Call, Routes
from dagcue.core.access import Role
from dagcue.services.operations import holds

routes = Routes("Airflow")


class HoldSchema(Schema):
    name = reply_fields.string("The Airflow.")
    held = reply_fields.boolean("Whether launches are on hold.")
    held_by = reply_fields.string("Who put it on hold.", null=True)
    held_at = reply_fields.instant("When it was put on hold.", null=True)


@routes.add("POST /v1/airflow/<name>/hold", Role.ADMIN, {200: HoldSchema()})
def hold_airflow(call: Call, name: str) -> Any:
    """Hold launches, for maintenance.

    Conditions are still checked, and decisions wait as `ready` with the reason `airflow_held`.
    """
    return holds.set_held(call.rt, call.actor, name, True)


@routes.add("POST /v1/airflow/<name>/release", Role.ADMIN, {200: HoldSchema()})
def release_airflow(call: Call, name: str) -> Any:
    """Release a hold, so that launches resume."""
    return holds.set_held(call.rt, call.actor, name, False)

"""The connection type `dagcue`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any
from urllib.parse import quote

from airflow_provider_dagcue.client import REQUEST_SECONDS, Client, DagcueError, DagcueUnavailable, base_url
from airflow_provider_dagcue.compat import BaseHook

DEFAULT_CONN_ID = "dagcue_default"


class DagcueHook(BaseHook):
    """Reaches dagcue through an Airflow connection, which is first read when it is needed."""

    conn_name_attr = "dagcue_conn_id"
    default_conn_name = DEFAULT_CONN_ID
    conn_type = "dagcue"
    hook_name = "dagcue"

    def __init__(self, dagcue_conn_id: str = DEFAULT_CONN_ID) -> None:
        super().__init__()
        self.dagcue_conn_id = dagcue_conn_id

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        """Describes the connection's form."""
        return {
            "hidden_fields": ["login", "port", "schema"],
            "relabeling": {"host": "URL", "password": "Token"},
            "placeholders": {"host": "https://dagcue.example.com"},
        }

    @cached_property
    def _connection(self) -> Any:
        return self.get_connection(self.dagcue_conn_id)

    def get_conn(self) -> Client:
        connection = self._connection
        url = base_url(connection.host, connection.port, connection.schema)
        return Client(url, connection.password, connection.extra_dejson.get("ca_file"))

    def test_connection(self) -> tuple[bool, str]:
        """Says whether dagcue takes the token. The Test button of Airflow's form calls it."""
        try:
            caller = self.get_conn().call("GET", "/v1/me")
        except (DagcueError, DagcueUnavailable) as error:
            return False, str(error)
        return True, f"The token is {caller['name']}, with the {caller['role']} role."

    def send_event(
        self, event: Mapping[str, Any], retry_for: float = 0, timeout: float = REQUEST_SECONDS
    ) -> str:
        """Sends an event, with the fields that /v1/events takes, and returns its id."""
        [receipt] = self.get_conn().post_with_retries("/v1/events", event, retry_for, timeout)["items"]
        outcome = "already had" if receipt["duplicate"] else "stored"
        self.log.info("dagcue %s the event %s with the id %s.", outcome, event["type"], receipt["id"])
        return str(receipt["id"])

    def send_hint(
        self, dag_id: str, run_id: str, retry_for: float = 0, timeout: float = REQUEST_SECONDS
    ) -> None:
        """Asks dagcue to read a run of this Airflow at once."""
        name = quote(str(self._connection.extra_dejson.get("airflow") or "default"), safe="")
        run = {"dag_id": dag_id, "run_id": run_id}
        self.get_conn().post_with_retries(f"/v1/airflow/{name}/hint", run, retry_for, timeout)
        self.log.info("dagcue took the hint about %s.", run_id)

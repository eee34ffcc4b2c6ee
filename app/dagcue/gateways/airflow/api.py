"""Calls one Airflow's REST API, and raises for a reply that is not a success."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from dagcue.gateways.airflow import paging, replies
from dagcue.gateways.airflow.links import segment
from dagcue.gateways.airflow.records import Row
from dagcue.gateways.airflow.session import Server, Session
from dagcue.gateways.airflow.transport import CallFailed, Reply, Request

# Airflow's default limit on the size of a page.
_PAGE = 100


class NotFound(Exception):
    """Airflow itself said that something does not exist."""


class Api:
    def __init__(self, session: Session) -> None:
        self._session = session

    def server(self) -> Server:
        return self._session.server()

    def send(self, request: Request) -> Reply:
        """Sends a request and returns its reply, whatever the status."""
        return self._session.call(self.server(), request)

    def call(self, request: Request, dag: str = "") -> Reply:
        """Sends a request and returns its successful reply. `dag` is the DAG that a 404 must name."""
        return self.require_success(self.send(request), dag)

    def require_success(self, reply: Reply, dag: str = "") -> Reply:
        """Returns the reply if it is a 200 with JSON. Otherwise raises `NotFound` or `CallFailed`."""
        if reply.status == 200 and reply.json is not None:
            return reply
        if detail := replies.absence(reply, dag):
            raise NotFound(detail)
        raise CallFailed(replies.unavailable(self._session.name, reply), status=reply.status)

    def confirm_dag(self, dag: str, found: Sequence[object]) -> None:
        """Raises `NotFound` if a listing is empty because the DAG does not exist.

        Airflow 2 returns an empty listing for an unknown DAG, whereas Airflow 3 answers 404.
        """
        if not found:
            self.call(Request("GET", dag_path(dag)), dag)

    def read_all(
        self, path: str, query: Mapping[str, Any], key: str, identity: Sequence[str], dag: str = ""
    ) -> tuple[list[Row], datetime]:
        """Reads every page of a listing. Returns the rows, and Airflow's time at the first page.

        `key` is the field of the reply that holds the rows, and `identity` names the fields that identify a
        row.
        """
        times = []

        def fetch(offset: int, limit: int) -> paging.Page:
            reply = self.call(Request("GET", path, {**query, "offset": offset, "limit": limit}), dag)
            times.append(replies.server_time(reply))
            return paging.Page(reply.json[key], reply.json["total_entries"])

        return paging.read_ordered(fetch, lambda row: tuple(row[name] for name in identity), _PAGE), times[0]


def dag_path(dag: str) -> str:
    """Returns a DAG's path in the API. Raises `NotFound` for a name that no DAG can have."""
    # `~` would mean every DAG, and `..` would lead to another route.
    if not re.fullmatch(r"[\w.-]+", dag) or not dag.strip("."):
        raise NotFound(f"No DAG can be named {dag!r}: an id has only letters, digits, '-', '_' and '.'")
    return f"/dags/{segment(dag)}"


def run_path(dag: str, run_id: str) -> str:
    return f"{dag_path(dag)}/dagRuns/{segment(run_id)}"

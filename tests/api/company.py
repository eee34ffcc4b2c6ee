"""Two teams on one dagcue. Everything private to finance has `hush` in its name, so that a leak shows."""

from dataclasses import replace

from dagcue.config.channels import ChannelSettings
from dagcue.core.access import Team

SALES = Team(
    "sales",
    dags=("etl*",),
    upstreams=("ingest_*", "fx-*"),
    sources=("warehouse",),
    channels=("oncall",),
    events=("orders.*",),
)
FINANCE = Team(
    "finance",
    dags=("hush_*",),
    upstreams=("sales-*",),
    airflow=("default", "hush_airflow"),
    sources=("hush_ledger",),
    channels=("hush_pager",),
    events=("hush.*", "orders.*"),
)
DAY = "2027-02-26"

ORDERS = {"name": "loaded", "type": "event", "event": "orders.loaded"}
ROWS = {"name": "rows", "type": "row_count", "source": "warehouse", "table": "orders"}
APPROVAL = {"name": "signed", "type": "approval"}


def rule(name="r", dag="etl", **fields):
    return {"name": name, **fields, "launch": {"dag": dag, **fields.get("launch", {})}}


def channels_at(server, *names):
    return {
        name: ChannelSettings(name, webhook=f"{server.url}/alerts", secret="whsec_a2V5") for name in names
    }


class Company:
    def __init__(self, start, airflow, warehouse):
        self._start, self._airflow, self._warehouse = start, airflow, warehouse
        self._tokens = {}
        self.admin = None
        for dag in ("ingest_orders", "hush_payroll"):
            airflow.add_dag(dag)

    def restart(self, *teams, **settings):
        """Starts dagcue again with these teams, as an operator does after changing its file."""
        if self.admin:
            self.admin.rt.presence.close()
        second = replace(self._airflow.settings(), name="hush_airflow")
        self.admin = self._start(
            teams=teams,
            sources=[replace(self._warehouse.settings(), name="hush_ledger")],
            airflow={"default": self._airflow.settings(max_per_second=1000), second.name: second},
            channels=channels_at(self._airflow, "oncall", "hush_pager"),
            **settings,
        )
        return self

    def member(self, role, *teams, **fields):
        if (role, teams) not in self._tokens:
            self._tokens[role, teams] = self.admin.member(role, *teams, **fields).token
        return self.admin.using(self._tokens[role, teams])

    @property
    def sales(self):
        return self.member("editor", "sales")

    @property
    def finance(self):
        return self.member("editor", "finance", name="hush-editor")

"""The alerting rules, the dashboard and the manual name only what /metrics gives."""

import json
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families
from ruamel.yaml import YAML

from dagcue.core.states import Reason, State
from tests.support.paths import ROOT
from tests.support.queues import idle_queues
from tests.support.service import on_sqlite

pytestmark = on_sqlite

NAME = re.compile(r"\bdagcue_[a-z]\w+")
[GROUP] = YAML(typ="safe").load(ROOT / "deploy/alerting-rules.yaml")["groups"]
PANELS = json.loads((ROOT / "deploy/grafana-dashboard.json").read_text())["panels"]
QUERIES = [each["expr"] for each in GROUP["rules"] + [it for panel in PANELS for it in panel["targets"]]]


@pytest.fixture
def served(start):
    """The labels of each series, by its name."""
    dagcue = start(queues=idle_queues("orders"))
    dagcue.save()
    dagcue.open("2027-02-01")
    families = text_string_to_metric_families(dagcue.send("GET", "/metrics").text)
    return {sample.name: set(sample.labels) for family in families for sample in family.samples}


def test_every_metric_label_and_value_in_a_query_exists(served):
    values = {"state": set(State), "reason": set(Reason)}
    for query in QUERIES:
        names = NAME.findall(query)
        assert names or "up{" in query
        assert set(names) <= served.keys(), query
        grouped = {label for each in re.findall(r"by \((.*?)\)", query) for label in each.split(", ")}
        matched = dict(re.findall(r'(\w+)=~?"(.*?)"', query))
        for name in names:
            assert grouped | matched.keys() <= served[name] | {"job"}, query
        for label in matched.keys() & values.keys():
            assert set(matched[label].split("|")) <= values[label], query


def test_the_manual_defines_every_metric_and_rule_and_no_other(served):
    manual = (ROOT / "docs/metrics.md").read_text()
    defined = set(re.findall(r"^\| `(dagcue_\w+)", manual, re.MULTILINE))
    assert defined == {re.sub("_(bucket|count|sum)$", "", name) for name in served}
    assert set(re.findall(r"^\| `(Dagcue\w+)", manual, re.MULTILINE)) == {
        it["alert"] for it in GROUP["rules"]
    }

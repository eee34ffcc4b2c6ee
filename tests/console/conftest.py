from dataclasses import replace

import pytest
from flask import Flask
from jinja2 import FileSystemBytecodeCache

from dagcue.config.console import ConsoleSettings, Membership, OidcSettings
from dagcue.core.access import Role, Team
from tests.console.pages import visit
from tests.console.provider import CLIENT, Provider
from tests.support.serving import serving


@pytest.fixture(scope="session")
def compiled_templates(tmp_path_factory):
    return FileSystemBytecodeCache(tmp_path_factory.mktemp("templates"))


@pytest.fixture(autouse=True)
def _compile_templates_once(monkeypatch, compiled_templates):
    """Shares compiled templates between tests. Compiling them for each would take most of its time."""
    monkeypatch.setattr(Flask, "jinja_options", {"bytecode_cache": compiled_templates})


@pytest.fixture
def console(dagcue):
    """A browser that is signed in as the admin."""
    return visit(dagcue)


@pytest.fixture
def teams():
    return [
        Team("sales", ("etl*",), ("ingest",), sources=("warehouse",), channels=("*",), events=("orders.*",)),
        Team("finance", ("fin*",), events=("ledger.*",)),
    ]


@pytest.fixture
def counting():
    """The fields of a rule that waits until a day has 100 orders."""
    rows = {"name": "rows", "type": "row_count", "source": "warehouse", "table": "orders"}
    return {
        "params": {"least": {"value": 100, "min": 10, "max": 5_000_000, "label": "Fewest orders"}},
        "conditions": [rows | {"partition_column": "order_date", "min": "{{ params.least }}"}],
    }


@pytest.fixture
def provider():
    provider = Provider()
    with serving(provider.app) as provider.url:
        yield provider


@pytest.fixture
def with_oidc(start, provider, teams):
    """Starts a replica that trusts the provider, from `OidcSettings` fields."""
    groups = {
        "sales-analysts": Membership(Role.ANALYST, ("sales",)),
        "sales-engineers": Membership(Role.EDITOR, ("sales",)),
        "finance-readers": Membership(Role.VIEWER, ("finance",)),
        "platform": Membership(Role.ADMIN),
    }

    def build(**changes):
        oidc = replace(OidcSettings(provider.url, *CLIENT, groups), **changes)
        return start(teams=teams, console=ConsoleSettings(oidc=oidc))

    return build

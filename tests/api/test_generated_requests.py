"""Fuzzes the API with generated requests. DAGCUE_TEST_EFFORT=20 makes twenty times as many."""

import os
from itertools import count

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.api.company import DAY
from tests.api.mutation import REMOVED, at, places, replaced
from tests.api.samples import RULES, busy_dagcue

EFFORT = int(os.environ.get("DAGCUE_TEST_EFFORT", "1"))
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
NAMES = [each["name"] for each in RULES]


def seeded(examples):
    return settings(
        max_examples=examples * EFFORT,
        derandomize=True,
        database=None,
        deadline=None,
        # Each request changes the database, so a failure would not shrink to its cause.
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def aimed_at_what_exists(case, draw):
    """Points a generated request at things that exist, because made-up names would all give a 404."""
    if "name" in (case.path_parameters or ()):
        others = {"airflow": ["default"], "calendars": ["cn", "ours"]}
        case.path_parameters["name"] = draw(st.sampled_from(others.get(case.path.split("/")[2], NAMES)))
    for number in {"id", "n"} & set(case.path_parameters or ()):
        case.path_parameters[number] = draw(st.integers(1, 4))
    if isinstance(case.body, dict) and "rule" in case.body:
        case.body["rule"] = draw(st.sampled_from(NAMES if "backfills" in case.path else RULES))


@pytest.mark.heavy
def test_what_schemathesis_makes_of_the_openapi_document_gets_a_documented_reply(
    start, airflow, warehouse, clock, subtests
):
    dagcue, statuses = busy_dagcue(start, airflow, warehouse), set()
    schema = schemathesis.openapi.from_wsgi("/openapi.json", dagcue.app)

    def probe(operation):
        @seeded(6)
        @given(st.one_of([operation.as_strategy(generation_mode=each) for each in GenerationMode]), st.data())
        def run(case, data):
            if data.draw(st.integers(0, 3)) < 3:
                aimed_at_what_exists(case, data.draw)
            clock.advance("1s")
            reply = case.call_and_validate(headers={"Authorization": f"Bearer {dagcue.token}"}, checks=CHECKS)
            statuses.add(reply.status_code)

        run()

    for operation in sorted((each.ok() for each in schema.get_all_operations()), key=deletes_last):
        with subtests.test(operation.label):
            probe(operation)
    dagcue.settle()
    assert statuses >= {200, 201, 204, 404, 422}


def deletes_last(operation):
    return operation.method == "delete"


def sample_values():
    return [at(each, place) for each in RULES for place in places(each)]


ODD = [
    *[
        REMOVED,
        None,
        True,
        "",
        " ",
        [],
        {},
        [[]],
        0,
        -1,
        0.5,
        1000,
        -1000,
        2**63,
        1e308,
        "1e999",
        "0s",
        "3653d",
    ],
    *["{{ 1 / 0 }}", "{{ 'a' }}", "{{ partition }}", "{{ partition.start }}", "{{", "1 / 0", "null", "[1]"],
    *["data.x.y", "rows.value", "time", "*", "**", "../x", "%", ":a", "订单", "1970-01-01", "2200-12-31"],
    *["* * * * *", "0 0 29 2 *", "Pacific/Apia", "hour", "tick", "week", "year", "key", "tick", "sequential"],
]


@st.composite
def mutants(draw):
    document = draw(st.sampled_from(RULES))
    for _ in range(draw(st.integers(1, 2))):
        place = draw(st.sampled_from(list(places(document))))
        if draw(st.integers(0, 3)) == 3:
            # Copy in a field, with its value, from somewhere else.
            donor = draw(st.sampled_from(RULES))
            taken = draw(
                st.sampled_from([each for each in places(donor) if len(each) == len(place)] or [("name",)])
            )
            if isinstance(place[-1], str) and isinstance(taken[-1], str):
                document = replaced(document, (*place[:-1], taken[-1]), at(donor, taken))
                continue
        alike = [each for each in [*ODD, *sample_values()] if type(each) is type(at(document, place))]
        document = replaced(document, place, draw(st.sampled_from(alike) | st.sampled_from(ODD)))
    return document


@pytest.mark.heavy
def test_a_mutated_rule_is_refused_or_else_can_be_tried_and_worked_on(
    start, airflow, warehouse, logged_errors
):
    dagcue, numbers, accepted = busy_dagcue(start, airflow, warehouse), count(), []

    @seeded(120)
    @given(mutants())
    def run(document):
        name = f"m{next(numbers)}"
        saved = dagcue.send("POST", "/v1/rules", document | {"name": name})
        assert saved.status in (201, 422)
        if saved.status == 422:
            return
        accepted.append(name)
        assert dagcue.send("POST", "/v1/dry-run", {"rule": saved.json, "partition": DAY}).status in (200, 422)
        opened = dagcue.send("POST", f"/v1/rules/{name}/decisions", {"partition": DAY})
        dagcue.settle()
        if opened.status == 201:
            assert dagcue.act(opened.json, "force").status in (200, 409)
        dagcue.settle().send("DELETE", f"/v1/rules/{name}").ok()
        assert not logged_errors

    run()
    assert 15 * EFFORT < len(accepted) < 105 * EFFORT

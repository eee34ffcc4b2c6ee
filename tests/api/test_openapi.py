import shutil

import pytest
from openapi_spec_validator import OpenAPIV31SpecValidator

from dagcue.api.mount import ROUTES
from dagcue.api.openapi import openapi_document
from tests.api.mutation import at, places
from tests.support.service import on_sqlite
from tests.support.serving import serving


@pytest.fixture(scope="module")
def document():
    return openapi_document(ROUTES)


@on_sqlite
def test_the_document_is_valid_openapi(dagcue):
    assert [
        error.message for error in OpenAPIV31SpecValidator(dagcue.get("/openapi.json")).iter_errors()
    ] == []


def test_every_field_parameter_and_operation_is_described(document):
    described = [
        place
        for place in places(document)
        if place[-2:-1] in (("properties",), ("parameters",)) or (place[0], len(place)) == ("paths", 3)
    ]
    assert len(described) > 400
    bare = [place for place in described if not any(map(at(document, place).get, ("description", "summary")))]
    assert bare == []


@on_sqlite
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on PATH")
def test_swagger_ui_calls_the_api_under_a_prefix_and_asks_nothing_of_any_other_host(start):
    from playwright.sync_api import expect, sync_playwright

    dagcue, asked, complaints = start(url="https://example.com/cue"), [], []
    with serving(dagcue.app) as url, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.goto(f"{url}/cue/docs")
        page.get_by_role("button", name="Authorize").click()
        page.locator(".auth-container input").fill(dagcue.token)
        page.get_by_label("Apply credentials").click()
        page.get_by_role("button", name="Close", exact=True).last.click()
        page.get_by_text("Say whose token this is.").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text('"role": "admin"', timeout=30_000)
    assert [each for each in asked if not each.startswith((f"{url}/cue/", "data:"))] == []
    assert complaints == []

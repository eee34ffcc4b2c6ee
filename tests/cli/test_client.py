import re
import subprocess
import sys

import pytest
from werkzeug import Response
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from dagcue.api import bodies, reply_fields
from dagcue.cli import apply, client
from dagcue.cli.exit_codes import Exit
from dagcue.cli.main import main
from dagcue.core.rules import schema
from dagcue.services.rules import apply as service
from sandbox.tether import free_port
from tests.support.paths import DOCS
from tests.support.serving import serving

SERVER_SIDE = {"flask", "werkzeug", "sqlalchemy", "airflow_client", "alembic", "gunicorn", "apscheduler"}
SLOW = {"marshmallow", "sqlglot", "urllib3", "structlog", "holidays"}
RULE = "name: a\nschedule: {cron: '@daily'}\nlaunch: {dag: etl}\n"


@pytest.mark.parametrize(
    ("words", "absent"),
    [
        (["--help"], SERVER_SIDE | SLOW | {"rich", "ruamel"}),
        (["why", "r"], SERVER_SIDE | SLOW | {"ruamel"}),
        (["apply", "a.yaml"], SERVER_SIDE | SLOW | {"rich"}),
        (["export"], SERVER_SIDE | SLOW | {"rich"}),
        (["validate", "a.yaml"], SERVER_SIDE),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_commands_import_nothing_that_would_make_them_slow_to_start(cli, dagcue, write, words, absent):
    write("a.yaml", RULE)
    dagcue.save()
    dagcue.open("2027-03-01")
    argv = [sys.executable, "-X", "importtime", "-m", "dagcue", *words]
    traced = subprocess.run(argv, capture_output=True, text=True, check=True).stderr
    imported = set(re.findall(r"\| +([a-z_]\w*)", traced))
    assert "click" in imported
    assert not imported & absent


def test_the_limits_that_it_repeats_are_the_services():
    assert (client.MAX_BODY_BYTES, client.MAX_PAGE) == (bodies.MAX_BODY_BYTES, reply_fields.MAX_PAGE)
    assert (client.READ_ONLY, apply.MAX_RULES) == (schema.READ_ONLY, service.MAX_RULES)


def test_the_manual_has_every_command_and_exit_code():
    manual = (DOCS / "cli.md").read_text()
    assert [name for name in main.list_commands(None) if f"`{name}" not in manual] == []
    assert [code for code in Exit if f"\n| {code.value} |" not in manual] == []


def test_a_misspelt_command_gets_the_nearest(offline):
    assert "Did you mean 'apply'?" in offline("aply").exits(2).err


def test_a_missing_or_wrong_token_is_never_repeated(cli):
    assert "DAGCUE_TOKEN is not set" in cli("rules", DAGCUE_TOKEN=None).exits(4).err
    for wrong in ("secret-1", "secret-\n1", "“secret-1”"):
        assert "secret" not in cli("rules", DAGCUE_TOKEN=wrong).exits(4).err


@pytest.mark.parametrize(
    "url", ["127.0.0.1:1", "file:///tmp", "http://a:secret@127.0.0.1:1", "http://[", "http://a:b"]
)
def test_a_malformed_address_is_a_usage_error(offline, url):
    ran = offline("rules", DAGCUE_URL=url, DAGCUE_TOKEN="t").exits(2)
    assert "DAGCUE_URL must look like" in ran.err
    assert "secret" not in ran.err


def test_a_service_that_is_down_is_named(offline):
    url = f"http://127.0.0.1:{free_port()}"
    ran = offline("rules", "--json", DAGCUE_URL=url, DAGCUE_TOKEN="t").exits(3)
    assert (ran.out, f"No answer from {url}: Connection refused" in ran.err) == ("", True)


@pytest.mark.parametrize("status", [200, 302, 404, 502])
def test_anothers_reply_is_not_taken_for_dagcues_and_no_redirect_is_followed(offline, status):
    paths = []

    def other(environ, start_response):
        paths.append(environ["PATH_INFO"])
        return Response("<html>", status, {"Location": "/login"})(environ, start_response)

    with serving(other) as url:
        assert f"(HTTP {status})" in offline("rules", DAGCUE_URL=url, DAGCUE_TOKEN="t").exits(3).err
    assert paths == ["/v1/rules"]


def test_a_path_prefix_is_kept(offline, dagcue):
    with serving(DispatcherMiddleware(Response(status=404), {"/cue": dagcue.app})) as url:
        ran = offline("rules", "--json", DAGCUE_URL=f"{url}/cue/", DAGCUE_TOKEN=dagcue.token)
    assert ran.ok().json == {"items": []}


def test_waiting_outlasts_a_restart(offline, dagcue, airflow):
    airflow.auto_finish = True
    dagcue.save()
    outage = [Response(status=502)] * 2

    def flaky(environ, start_response):
        if environ["PATH_INFO"].startswith("/v1/decisions/") and outage:
            return outage.pop()(environ, start_response)
        return dagcue.wait("5s").app(environ, start_response)

    with serving(flaky) as url:
        ran = offline("run", "r", "2027-02-01", "--wait", DAGCUE_URL=url, DAGCUE_TOKEN=dagcue.token)
    assert ("succeeded" in ran.ok().out, outage) == (True, [])

"""A program that was written against a release finds all that it used."""

import os
import subprocess
import sys
from pathlib import Path

import click
import pytest

import dagcue
from tests.release.stage import HERE, RELEASES
from tests.release.surface import api_facts, broken, command_facts, surface


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_nothing_of_a_release_has_gone_or_become_required(release, tmp_path):
    released = (release / "surface.txt").read_text(encoding="utf-8").splitlines()
    breaks = broken(released, surface(tmp_path))
    assert not breaks, "\n".join([f"This would break a program written against {release.name}:", *breaks])


def test_the_first_release_is_still_recorded():
    """Without a recording, the tests that take one would be skipped and not fail."""
    assert HERE / "v1" in RELEASES


def test_both_wsgi_entry_points_serve(tmp_path):
    program = (
        "import wsgi, dagcue.app\n"
        "for app in wsgi.app, dagcue.app.create_app():\n"
        "    print(app.test_client().get('/readyz').status_code)"
    )
    environ = {name: value for name, value in os.environ.items() if not name.startswith("DAGCUE_")}
    paths = os.pathsep.join(map(str, [HERE.parents[1], Path(dagcue.__file__).parents[1]]))
    environ |= {"PYTHONPATH": paths, "DAGCUE_ADMIN_TOKEN": "the-admin-token"}
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environ, timeout=120)
    assert printed.split() == [b"200", b"200"]


def api(*fields, required=()):
    """Returns the facts of an API whose one route takes and gives an object with these fields."""
    schema = {"properties": {name: {"type": "string"} for name in fields}, "required": list(required)}
    body = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Thing"}}}}
    paths = {"/things": {"post": {"requestBody": body, "responses": {"200": body}}}}
    return list(api_facts({"paths": paths, "components": {"schemas": {"Thing": schema}}}))


def test_a_new_field_is_a_break_only_if_requests_must_have_it():
    assert broken(api("a"), api("a", "b")) == []
    assert broken(api("a"), api("a", "b", required=["b"])) == ["new: request Thing.b is required"]


def test_a_field_may_become_optional_in_a_request_but_not_in_a_reply():
    assert broken(api("a", required=["a"]), api("a")) == ["gone: reply Thing.a is always there"]


def test_a_required_option_is_a_break_only_on_a_command_that_was_released():
    def commands(**options):
        group = click.Group(commands=[click.Command(name, params=each) for name, each in options.items()])
        return list(command_facts(group, "command"))

    needed = [click.Option(["--team"], required=True)]
    assert broken(commands(old=[]), commands(old=[], new=needed)) == []
    assert broken(commands(old=[]), commands(old=needed)) == ["new: command old --team is required"]

"""The Dockerfile builds, and its image runs with as few rights as a container can have."""

import json
import shutil
import uuid
from datetime import date, timedelta

import psycopg
import pytest

from dagcue.store.database import Lock
from sandbox.image import RUN_OPTIONS, build, running
from sandbox.replica import Client
from sandbox.tether import SandboxError, free_port
from tests.support.paths import ROOT
from tests.support.waiting import eventually

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1800)]

TOKEN = "the-admin-token"
LOCKED_DOWN = [
    *("--read-only", "--read-only-tmpfs=false", "--tmpfs=/tmp"),
    *("--cap-drop=all", "--security-opt=no-new-privileges", f"--env=DAGCUE_ADMIN_TOKEN={TOKEN}"),
]


def serve(image, port, *options):
    return [*LOCKED_DOWN, "--network=host", *options, image, "serve", "--host=127.0.0.1", f"--port={port}"]


@pytest.fixture
def volume(podman):
    name = podman("volume", "create")
    yield f"--volume={name}:/var/lib/dagcue"
    podman("volume", "rm", "--force", name)


def test_a_container_launches_a_run_and_the_next_one_remembers_it(image, volume, real_airflow, tmp_path):
    airflow, port, rule = real_airflow.settings(), free_port(), f"t{uuid.uuid4().hex[:10]}"
    variables = {"URL": airflow.url, "USERNAME": airflow.username, "PASSWORD": airflow.password}
    arguments = serve(image, port, volume, *(f"--env=DAGCUE_AIRFLOW_{k}={v}" for k, v in variables.items()))
    client = Client(f"http://127.0.0.1:{port}", TOKEN)
    # A random day, because runs outlive a test and a DAG has only one for each logical date.
    day = date(2010, 1, 1) + timedelta(days=uuid.uuid4().int % 3000)
    event = {"type": "loaded", "id": "1", "partition": str(day)}
    conditions = [{"name": "loaded", "type": "event", "event": "loaded"}]
    launch = {"dag": "sample_ok", "conf": {"by": "a container"}}

    def succeeded():
        return client.api("GET", f"/v1/decisions?rule={rule}&state=succeeded")["items"]

    with running(arguments, tmp_path) as first:
        first.wait_for_log("serving")
        client.api("PUT", f"/v1/rules/{rule}", {"conditions": conditions, "launch": launch})
        client.api("POST", "/v1/events", event)
        [decision] = eventually(succeeded, timeout=180)
        assert first.stop() == 0
        assert '"stopped"' in first.log.read_text()
    with running(arguments, tmp_path) as second:
        second.wait_for_log("serving")
        assert client.api("POST", "/v1/events", event)["items"][0]["duplicate"] is True
        assert [each["id"] for each in succeeded()] == [decision["id"]]
    [run] = [each for each in real_airflow.runs("sample_ok") if rule in each["dag_run_id"]]
    assert (run["dag_run_id"], run["conf"]) == (decision["run"]["run_id"], launch["conf"])


def test_the_default_command_is_healthy_as_a_plain_user_with_only_its_extras(image, podman, volume, tmp_path):
    # With no network, the container's only address is its own loopback, where nothing listens on port 9.
    options = [*LOCKED_DOWN, "--network=none", "--env=http_proxy=http://127.0.0.1:9", volume]
    [details] = json.loads(podman("image", "inspect", image))
    kind, *health_check = details["Healthcheck"]["Test"]
    assert kind == "CMD"
    with pytest.raises(SandboxError, match="Connection refused"):
        podman("run", "--rm", *RUN_OPTIONS, *options, "--entrypoint=", image, *health_check)
    with running([*options, image], tmp_path) as container:
        container.wait_for_log("serving")
        container.execute(*health_check)
        assert container.execute("stat", "--format=%u:%g", "/proc/1") == "10001:10001"
        with pytest.raises(SandboxError, match="Read-only file system"):
            container.execute("touch", "/var/tmp/file")
        installed = set(container.execute("sh", "-c", "ls /opt/dagcue/lib/*/site-packages").split())
        assert {"psycopg", "boto3", "confluent_kafka", "pytest"} & installed == {"psycopg", "boto3"}
        assert container.execute("find", "/etc", "-maxdepth", "1", "-name", "pip.conf") == ""


def test_sigterm_ends_a_container_that_waits_for_a_migration(image, postgres, tmp_path):
    url = postgres.create_database()
    with psycopg.connect(url, autocommit=True) as migrator:
        migrator.execute(f"SELECT pg_advisory_lock({Lock.MIGRATING.value})")
        waiting = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        with running(serve(image, free_port(), f"--env=DAGCUE_DATABASE={url}"), tmp_path) as container:
            container.wait_for(lambda: migrator.execute(waiting).fetchone(), "it to ask for the lock")
            assert container.stop() == 0


def test_a_misspelt_extra_stops_the_build(podman):
    with pytest.raises(SandboxError, match=r"there is no extra postgress\. Choose from postgres, "):
        build(ROOT, "localhost/dagcue:never", EXTRAS="s3, postgress")


def test_no_secret_database_or_environment_is_in_the_builds_context(podman, tmp_path):
    wanted = {"setup.cfg", "app/dagcue/app.py", "app/dagcue/console/static/a.css", "migrations/env.py"}
    strays = [".env", "dagcue.toml", "backup.db", "backup.db-wal", ".dagcue/dagcue.db", "__pycache__/a.pyc"]
    unwanted = {".venv/ready", ".sandbox/shared.json", ".git/config", "key.pem", "deploy/values.yaml"}
    unwanted |= {folder + name for folder in ("", "app/", "app/dagcue/", "migrations/") for name in strays}
    context, copied = tmp_path / "context", tmp_path / "copied"
    for name in wanted | unwanted:
        (context / name).parent.mkdir(parents=True, exist_ok=True)
        (context / name).touch()
    shutil.copy(ROOT / ".dockerignore", context)
    (context / "Dockerfile").write_text("FROM scratch\nCOPY . /\n")
    podman("build", "--network=host", "--tag=localhost/context", f"--output={copied}", str(context))
    podman("rmi", "localhost/context")
    assert {str(each.relative_to(copied)) for each in copied.rglob("*") if each.is_file()} == wanted

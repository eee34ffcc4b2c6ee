"""The Helm chart, on a real Kubernetes API server. With no kubelet here, Podman runs the pod's container."""

import json
import re
import uuid
from base64 import b64decode
from contextlib import ExitStack

import pytest
import urllib3
import yaml
from sqlalchemy import make_url

from sandbox.image import running
from sandbox.kubernetes import kubernetes_cluster
from sandbox.replica import Client
from sandbox.tether import SandboxError, free_port
from tests.support.paths import DOCS, ROOT
from tests.support.waiting import eventually

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1800)]

CHART = str(ROOT / "deploy" / "helm" / "dagcue")
KINDS = "deployments,services,configmaps,serviceaccounts,poddisruptionbudgets,ingresses"
TOKEN = "the-admin-token"
LEAST = {
    "image": {"repository": "localhost/dagcue", "tag": "test"},
    "database": "postgresql://dagcue@127.0.0.1/dagcue",
    "existingSecret": "dagcue",
}
ODD = "a: \"b\" 'c' {{ .Release.Name }} $(HOME) $$ \\n é #\n---\nkind: Secret\n"


class Release:
    """A release in a namespace of its own, which enforces the `restricted` Pod Security level."""

    def __init__(self, cluster, name="dagcue"):
        self.cluster, self.name, self.namespace = cluster, name, f"t{uuid.uuid4().hex[:10]}"
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply({"kind": "Namespace", "metadata": {"name": self.namespace, "labels": labels}})
        self.set_secret(DAGCUE_ADMIN_TOKEN=TOKEN)

    def kubectl(self, *arguments, stdin=""):
        return self.cluster.kubectl(f"--namespace={self.namespace}", *arguments, stdin=stdin)

    def helm(self, *arguments, values=None):
        return self.cluster.helm(f"--namespace={self.namespace}", *arguments, stdin=json.dumps(values))

    def apply(self, document, *options):
        text = json.dumps({"apiVersion": "v1", **document})
        return self.kubectl("apply", "--validate=strict", "--filename=-", *options, stdin=text)

    def set_secret(self, **keys):
        self.apply({"kind": "Secret", "metadata": {"name": "dagcue"}, "stringData": keys})

    def deploy(self, **values):
        """Installs or upgrades the release, and returns its objects by kind."""
        self.helm("upgrade", "--install", self.name, CHART, "--values=-", values=LEAST | values)
        return self.objects()

    def objects(self):
        return {each["kind"]: each for each in json.loads(self.kubectl("get", KINDS, "-o=json"))["items"]}

    def admit(self, template):
        return self.apply(
            {"kind": "Pod", "metadata": template["metadata"] | {"name": "pod"}, "spec": template["spec"]},
            "--dry-run=server",
        )


@pytest.fixture(scope="module")
def cluster():
    with kubernetes_cluster() as started:
        yield started


def pod_template(objects):
    return objects["Deployment"]["spec"]["template"]


def environment(container, secret):
    """Returns a container's variables as a kubelet works them out, from the Secret of that name."""
    assert container["envFrom"] == [{"secretRef": {"name": secret["metadata"]["name"]}}]
    keys = {name: b64decode(value).decode() for name, value in secret["data"].items()}
    found = dict(keys)
    for each in container["env"]:
        if source := each.get("valueFrom"):
            found[each["name"]] = keys[source["secretKeyRef"]["key"]]
        else:
            expand = re.compile(r"\$\$|\$\((\w+)\)").sub
            found[each["name"]] = expand(lambda m: found.get(m[1], m[0]) if m[1] else "$", each["value"])
    return found


def test_the_manuals_values_install_pass_pod_security_and_uninstall(cluster):
    values = yaml.safe_load(re.search(r"```yaml\n(.*?)```", (DOCS / "deploying.md").read_text(), re.S)[1])
    release = Release(cluster)
    release.helm("lint", "--strict", CHART, "--values=-", values=values)
    rendered = release.helm("template", "dagcue", CHART, "--values=-", values=values)
    release.kubectl("create", "--dry-run=server", "--validate=strict", "--filename=-", stdin=rendered)

    objects = release.deploy(**values)
    assert len(objects) == len(KINDS.split(","))
    assert objects["ServiceAccount"]["metadata"]["annotations"]["eks.amazonaws.com/role-arn"]
    assert TOKEN not in json.dumps(objects)
    template = pod_template(objects)
    labels = template["metadata"]["labels"].items()
    assert objects["Service"]["spec"]["selector"].items() <= labels
    assert objects["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"].items() <= labels
    assert template["spec"]["enableServiceLinks"] is False

    assert "pod/pod created" in release.admit(template)
    del template["spec"]["securityContext"]["runAsNonRoot"]
    with pytest.raises(SandboxError, match='violates PodSecurity "restricted'):
        release.admit(template)

    release.helm("uninstall", "dagcue")
    assert release.objects() == {}
    assert release.kubectl("get", "secrets", "-o=name").split() == ["secret/dagcue"]


def test_an_upgrade_replaces_the_pods_only_when_their_configuration_changes(cluster):
    release = Release(cluster)
    first = pod_template(release.deploy())
    assert pod_template(release.deploy()) == first
    recreated = release.deploy(strategy="Recreate", replicas=3)
    assert recreated["Deployment"]["spec"]["strategy"] == {"type": "Recreate"}
    assert pod_template(recreated) == first

    changes = {"config": 'retention = "30d"'}
    second = pod_template(release.deploy(**changes))
    assert second != first
    release.set_secret(DAGCUE_ADMIN_TOKEN="another")
    third = pod_template(release.deploy(**changes))
    assert third != second
    assert pod_template(release.deploy(**changes, serviceAccount={"annotations": {"role": "a"}})) != third

    release.set_secret(DAGCUE_ADMIN_TOKEN="\n")
    with pytest.raises(SandboxError, match="Give it the key DAGCUE_ADMIN_TOKEN"):
        release.deploy()


def test_text_in_values_stays_text(cluster):
    release, texts = Release(cluster, name="1.5"), {"odd": ODD, "yes": "true", "n": "007"}
    config = f"\ufeff[console.oidc]\r\nlabel = '''\r\n{ODD}'''\r\n"
    objects = release.deploy(
        config=config,
        env={"ODD": ODD, "NO": "no", "PGPASSWORD": {"secretKeyRef": {"name": "dagcue", "key": "db"}}},
        podAnnotations=texts,
        podLabels={"n": "007", "app.kubernetes.io/name": "not-dagcue"},
        service={"annotations": texts},
        serviceAccount={"name": "1e3", "annotations": texts},
        ingress={
            "enabled": True,
            "host": "null",
            "className": "true",
            "tlsSecret": "1",
            "annotations": texts,
        },
        image=LEAST["image"] | {"pullSecrets": ["no"]},
        volumes=[{"name": "ca", "configMap": {"name": "ca"}}],
        volumeMounts=[{"name": "ca", "mountPath": "/etc/ca"}],
        nodeSelector={"pool": "1"},
        tolerations=[{"operator": "Exists"}],
    )
    template = pod_template(objects)
    assert objects["ConfigMap"]["data"] == {"dagcue.toml": config}
    for each in (template, objects["Service"], objects["ServiceAccount"], objects["Ingress"]):
        assert texts.items() <= each["metadata"]["annotations"].items()
    release.set_secret(DAGCUE_ADMIN_TOKEN=TOKEN, db="pw")
    secret = json.loads(release.kubectl("get", "secret/dagcue", "-o=json"))
    found = environment(template["spec"]["containers"][0], secret)
    assert (found["ODD"], found["NO"], found["PGPASSWORD"]) == (ODD, "no", "pw")
    assert "pod/pod created" in release.admit(template)


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        ({"database": ""}, "/database"),
        ({"database": "sqlite:///dagcue.db"}, "/database"),
        ({"database": "postgresql://dagcue:hunter2@db/dagcue"}, "Take the password out"),
        ({"database": "postgresql://db/dagcue?password=hunter2"}, "Take the password out"),
        ({"existingSecret": ""}, "/existingSecret"),
        ({"image": {"repository": "dagcue", "tag": 1.10}}, "/image/tag"),
        ({"image": {"repository": "dagcue:1", "tag": "1"}}, "/image/repository"),
        ({"replicaCount": 2}, "replicaCount"),
        ({"strategy": "recreate"}, "/strategy"),
        ({"ingress": {"enabled": True}}, "/ingress/host"),
        ({"disruptionBudget": {"maxUnavailable": 0}}, "/maxUnavailable"),
        ({"serviceAccount": {"create": False}}, "/serviceAccount/name"),
        ({"env": {"DAGCUE_DATABASE": "sqlite:///dagcue.db"}}, "env.DAGCUE_DATABASE: The chart sets this"),
        ({"env": {"PGPASSWORD": "hunter2"}}, "env.PGPASSWORD: Put this secret"),
        ({"config": 'database = "sqlite:///dagcue.db"'}, "Take `database` out"),
        ({"config": "[airflow.a]\npassword = hunter2"}, "not valid TOML: see line 2"),
        ({"config": '[airflow.a]\npassword = "hunter2"'}, "config.airflow.a.password: Put this secret"),
        ({"config": '[hooks.a]\nsecret = ["${OLD}", "hunter2"]'}, "config.hooks.a.secret: Put this secret"),
        ({"config": '[sources.a]\nurl = "mysql://${U}:hunter2@db"'}, "config.sources.a.url: Put this secret"),
        ({"config": 'database_direct = "postgresql://db/d?password=hunter2"'}, "database_direct: Put this"),
        ({"config": '[sources.a]\nurl = "mssql://db?a=b&PWD=hunter2"'}, "config.sources.a.url: Put this"),
        ({"config": '[queues.a]\noptions = {"ssl.key.pem" = "hunter2"}'}, "ssl.key.pem: Put this secret"),
        ({"config": '[channels.a]\nurl = "slack://hunter2"'}, "config.channels.a.url: Put this secret"),
    ],
)
def test_a_mistake_in_the_values_is_refused_by_name(cluster, mistake, named):
    with pytest.raises(SandboxError, match=named) as refused:
        cluster.helm("template", CHART, "--values=-", stdin=json.dumps(LEAST | mistake))
    assert "hunter2" not in str(refused.value)


def test_no_example_of_the_settings_in_the_manual_is_taken_for_a_secret(cluster):
    pages = [page.read_text() for page in DOCS.glob("*.md")]
    examples = [each for page in pages for each in re.findall(r"^```toml\n(.*?)^```", page, re.M | re.S)]
    assert len(examples) > 10
    for config in examples:
        rendered = cluster.helm("template", CHART, "--values=-", stdin=json.dumps(LEAST | {"config": config}))
        assert "kind: ConfigMap" in rendered


def podman_arguments(objects, secret, folder):
    """Translates the pod into the arguments of `podman run`, and writes its volumes under `folder`."""
    pod = pod_template(objects)["spec"]
    [container], user = pod["containers"], pod["securityContext"]
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    options = ["--read-only", "--read-only-tmpfs=false", "--cap-drop=all", "--security-opt=no-new-privileges"]
    options += ["--network=host", f"--user={user['runAsUser']}:{user['runAsGroup']}"]
    options += [f"--env={name}={value}" for name, value in environment(container, secret).items()]
    for volume in pod["volumes"]:
        path = folder / volume["name"]
        path.mkdir(parents=True)
        path.chmod(0o777)
        if "configMap" in volume:
            assert volume["configMap"]["name"] == objects["ConfigMap"]["metadata"]["name"]
            for name, text in objects["ConfigMap"]["data"].items():
                (path / name).write_text(text)
    for mount in container["volumeMounts"]:
        mode = "ro" if mount.get("readOnly") else "rw"
        options.append(f"--volume={folder / mount['name']}:{mount['mountPath']}:{mode}")
    return [*options, container["image"], *container["args"]]


def probe(container, kind, port):
    """Returns the status of a probe, sent as a kubelet sends it: with the pod's address as its Host."""
    settings = container[kind]
    [named] = [each for each in container["ports"] if each["name"] == settings["httpGet"]["port"]]
    assert container["args"][-2:] == ["--port", str(named["containerPort"])]
    url = f"http://127.0.0.1:{port}{settings['httpGet']['path']}"
    headers = {"Host": f"10.1.2.3:{named['containerPort']}", "User-Agent": "kube-probe/1.34"}
    timeout = settings["timeoutSeconds"]
    return urllib3.request("GET", url, headers=headers, timeout=timeout, retries=False).status


def test_two_replicas_of_the_pod_start_together_share_work_and_pass_their_probes(
    cluster, image, postgres, tmp_path
):
    release, database = Release(cluster), postgres.create_database()
    password = make_url(database).password
    release.set_secret(DAGCUE_ADMIN_TOKEN=TOKEN, PGPASSWORD=password, TEAMS_EVENTS="orders.*")
    objects = release.deploy(
        database=database.replace(f":{password}", ""),
        host="127.0.0.1",
        config='[teams.sales]\nevents = ["${TEAMS_EVENTS}"]',
    )
    secret = json.loads(release.kubectl("get", "secret/dagcue", "-o=json"))
    pod = pod_template(objects)["spec"]
    [container] = pod["containers"]
    assert container["image"] == image
    ports = [free_port() for _ in range(objects["Deployment"]["spec"]["replicas"])]
    with ExitStack() as stack:
        replicas = []
        for port in ports:
            # The replicas share this machine's loopback, so each needs a port of its own.
            arguments = [*podman_arguments(objects, secret, tmp_path / str(port)), f"--port={port}"]
            replicas.append(stack.enter_context(running(arguments, tmp_path)))
        for replica, port in zip(replicas, ports, strict=True):
            replica.wait_for_log("serving")
            for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
                assert probe(container, kind, port) == 200

        one, other = (Client(f"http://127.0.0.1:{port}", TOKEN) for port in ports)
        conditions = [{"name": "loaded", "type": "event", "event": "orders.loaded"}]
        one.api("PUT", "/v1/rules/gate", {"team": "sales", "conditions": conditions})
        other.api("POST", "/v1/events", {"type": "orders.loaded"})
        eventually(lambda: one.api("GET", "/v1/decisions?state=succeeded")["items"], timeout=60)

        grace = pod["terminationGracePeriodSeconds"] - container["lifecycle"]["preStop"]["sleep"]["seconds"]
        assert (grace, replicas[0].stop(grace)) == (30, 0)
        postgres.drop_database(database)
        assert probe(container, "readinessProbe", ports[1]) == 503
        assert probe(container, "livenessProbe", ports[1]) == 200
    for replica in replicas:
        assert not re.search(f"DAGCUE_TOKEN|{TOKEN}|{password}", replica.log.read_text())

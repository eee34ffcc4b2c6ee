"""Runs a private Kubernetes API server and its etcd on loopback. There is no node, so no pod ever starts."""

import json
import os
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sandbox import conda
from sandbox.tether import SandboxError, Tethered, free_port, wait_until

VERSION = "1.34.3"
HELM_VERSION = "4.2.0"


class Cluster:
    """Runs helm and kubectl with the kubeconfig in `home`, and none of the user's own settings."""

    def __init__(self, home: Path) -> None:
        self.home, self.kubeconfig = home, home / "kubeconfig"

    def helm(self, *arguments: str, stdin: str = "") -> str:
        return self._run(conda.install("kubernetes-helm", HELM_VERSION, "helm"), arguments, stdin)

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        return self._run(conda.install("kubernetes-client", VERSION, "kubectl"), arguments, stdin)

    def _run(self, program: Path, arguments: tuple[str, ...], stdin: str) -> str:
        ended = subprocess.run(
            [str(program), f"--kubeconfig={self.kubeconfig}", *arguments],
            input=stdin.encode(),
            env={"HOME": str(self.home), "PATH": os.environ["PATH"]},
            capture_output=True,
            check=False,
        )
        if ended.returncode:
            raise SandboxError((ended.stdout + ended.stderr).decode())
        return ended.stdout.decode()


@contextmanager
def kubernetes_cluster() -> Iterator[Cluster]:
    """Yields a cluster whose API server is ready, and in which the caller is an admin."""
    with TemporaryDirectory(prefix="dagcue-kubernetes-") as folder, ExitStack() as servers:
        home, etcd_url, port = Path(folder), f"http://127.0.0.1:{free_port()}", free_port()
        cluster = Cluster(home)
        _write_credentials(cluster, port)
        etcd = Tethered(_etcd_command(etcd_url), home / "etcd.log", temp_dir=home)
        servers.callback(etcd.stop)
        api = Tethered(_api_server_command(etcd_url, port), home / "kube-apiserver.log", temp_dir=home)
        servers.callback(api.stop)
        conda.install("kubernetes-client", VERSION, "kubectl")

        def ready() -> bool:
            etcd.check()
            api.check()
            try:
                return cluster.kubectl("get", "--raw=/readyz", "--request-timeout=5s") == "ok"
            except SandboxError:
                return False

        wait_until(ready, "the Kubernetes API server to start", 180, 1)
        yield cluster


def _etcd_command(url: str) -> list[str]:
    peer = f"http://127.0.0.1:{free_port()}"
    return [
        str(conda.install("etcd", "3.4.16", "etcd")),
        *("--data-dir=etcd", f"--listen-client-urls={url}", f"--advertise-client-urls={url}"),
        *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
        f"--initial-cluster=default={peer}",
    ]


def _api_server_command(etcd_url: str, port: int) -> list[str]:
    return [
        str(conda.install("kubernetes-server", VERSION, "kube-apiserver")),
        *(f"--etcd-servers={etcd_url}", "--bind-address=127.0.0.1", f"--secure-port={port}"),
        # It advertises a loopback address only if it need not publish that as an endpoint.
        *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
        *("--cert-dir=.", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC"),
        *("--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key"),
        *(f"--service-account-issuer=https://127.0.0.1:{port}", "--service-cluster-ip-range=10.0.0.0/24"),
    ]


def _write_credentials(cluster: Cluster, port: int) -> None:
    home, token = cluster.home, secrets.token_hex(16)
    (home / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", str(home / "accounts.key")], check=True, capture_output=True)
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(home / "apiserver.crt")}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "sandbox", "cluster": server}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "admin"}}],
        "current-context": "sandbox",
    }
    cluster.kubeconfig.touch(0o600)
    cluster.kubeconfig.write_text(json.dumps(kubeconfig))

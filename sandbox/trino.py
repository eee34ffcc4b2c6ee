"""Runs a private Trino on loopback, whose one catalog, `memory`, keeps its tables in memory."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import urllib3

from sandbox import conda
from sandbox.tether import Tethered, free_port, wait_until


@contextmanager
def trino_server() -> Iterator[str]:
    """Yields the URL of the schema `memory.default`."""
    programs, port = conda.install("trino-server", "434", "trino-server").parent, free_port()
    installed = programs.parent / "opt" / "trino-server"
    with TemporaryDirectory(prefix="dagcue-trino-") as folder:
        home = Path(folder)
        _configure(home, port)
        # Loading every plug-in would take minutes.
        (home / "plugins").mkdir()
        (home / "plugins" / "memory").symlink_to(installed / "plugin" / "memory")
        launcher = [sys.executable, str(installed / "bin" / "launcher.py"), "run"]
        server = Tethered(
            [*launcher, f"--etc-dir={home}/etc", f"--data-dir={home}/data"],
            home / "trino.log",
            env=os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"},
            temp_dir=home,
        )

        def started() -> bool:
            server.check()
            with suppress(urllib3.exceptions.HTTPError, ValueError):
                info = urllib3.request("GET", f"http://127.0.0.1:{port}/v1/info", retries=False, timeout=5)
                return not info.json()["starting"]
            return False

        try:
            wait_until(started, "Trino to start", 240, 0.5)
            yield f"trino://dagcue@127.0.0.1:{port}/memory/default"
        finally:
            server.stop()


def _configure(home: Path, port: int) -> None:
    files = {
        "node.properties": [
            "node.environment=test",
            "node.bind-ip=127.0.0.1",
            "node.internal-address=127.0.0.1",
        ],
        "jvm.config": ["-Xmx1500M", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true"],
        "config.properties": [
            *("coordinator=true", f"http-server.http.port={port}"),
            *(f"discovery.uri=http://127.0.0.1:{port}", f"plugin.dir={home}/plugins"),
        ],
        "catalog/memory.properties": ["connector.name=memory"],
    }
    for name, lines in files.items():
        (home / "etc" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / "etc" / name).write_text("\n".join(lines))

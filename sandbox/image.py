"""Builds and runs the Dockerfile with Podman, on a base that is made from Debian's packages.

It needs no image registry. Images and containers are kept under .sandbox, apart from the machine's own.
"""

import os
import shutil
import signal
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

from sandbox.airflow_install import STATE
from sandbox.tether import SandboxError, Tethered, wait_until

MISSING = "Building the image needs root, and on Debian: apt install podman buildah runc mmdebstrap"
BASE = "localhost/debian-python:bookworm"
_STORE = (STATE / "containers").resolve()
# Podman limits this path to 50 characters, and expects a reboot to empty it.
_RUN_STATE = f"/run/dagcue-{crc32(bytes(_STORE)):x}"
_PODMAN = [
    *("podman", f"--root={_STORE}/images", f"--runroot={_RUN_STATE}", f"--tmpdir={_RUN_STATE}/tmp"),
    # Unlike crun, runc also works on a machine that mounts both versions of cgroups.
    *("--runtime=runc", "--cgroup-manager=cgroupfs", "--events-backend=none"),
]
# Podman's default limits are above what some machines allow.
RUN_OPTIONS = ("--pull=never", "--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096")
_APT_SOURCES = Path("/etc/apt/sources.list.d/debian.sources")
_PIP_VARIABLES = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "PIP_CERT")


def can_build() -> bool:
    return os.geteuid() == 0 and all(shutil.which(each) for each in ("podman", "runc", "mmdebstrap"))


def podman(*arguments: str) -> str:
    """Runs a command and returns its output. Raises SandboxError with that output if it fails."""
    ended = subprocess.run([*_PODMAN, *arguments], capture_output=True, text=True, check=False)
    if ended.returncode:
        raise SandboxError(f"podman {arguments[0]} failed:\n{ended.stdout[-2000:]}{ended.stderr[-2000:]}")
    return ended.stdout.strip()


def make_base() -> None:
    """Makes the base image from this machine's apt source, unless it is there."""
    if podman("images", "--quiet", BASE):
        return
    print(f"Making {BASE} in {_STORE} (once).", file=sys.stderr, flush=True)
    packages = "python3-venv,python-is-python3,ca-certificates,libstdc++6,passwd"
    is_bookworm = _APT_SOURCES.exists() and "bookworm" in _APT_SOURCES.read_text()
    sources = [str(_APT_SOURCES)] if is_bookworm else []
    with TemporaryDirectory(prefix="dagcue-base-") as folder:
        archive = f"{folder}/base.tar"
        options = ["--quiet", "--variant=essential", f"--include={packages}"]
        subprocess.run(["mmdebstrap", *options, "bookworm", archive, *sources], check=True)
        podman("import", "--change=ENV PATH=/usr/sbin:/usr/bin:/sbin:/bin", archive, BASE)


def build(context: Path, tag: str, **build_arguments: str) -> str:
    """Builds the Dockerfile in `context` with the environment's pip settings, and returns the tag."""
    make_base()
    # The OCI format has no place for a health check.
    options = ["--format=docker", "--layers", "--pull=never", "--network=host", f"--tag={tag}"]
    options += [f"--build-arg={name}={value}" for name, value in {"BASE": BASE, **build_arguments}.items()]
    if certificate := os.environ.get("PIP_CERT"):
        options.append(f"--volume={certificate}:{certificate}:ro")
    with TemporaryDirectory(prefix="dagcue-pip-") as folder:
        settings = Path(folder, "pip.conf")
        settings.write_text(_pip_settings())
        podman("build", *options, f"--secret=id=pip,src={settings}", str(context))
    podman("image", "prune", "--force", "--filter=until=168h")
    return tag


def _pip_settings() -> str:
    given = [name for name in _PIP_VARIABLES if os.environ.get(name)]
    lines = [f"{name.removeprefix('PIP_').lower().replace('_', '-')} = {os.environ[name]}" for name in given]
    return "\n".join(["[global]", *lines, ""])


class Container:
    """A container whose output goes to `log`. It gets SIGTERM if the process that started it dies."""

    def __init__(self, arguments: Sequence[str], folder: Path) -> None:
        self.name = f"dagcue-{uuid.uuid4().hex[:10]}"
        self.log = folder / f"{self.name}.log"
        podman("create", f"--name={self.name}", *RUN_OPTIONS, *arguments)
        self._attached = Tethered(
            [*_PODMAN, "start", "--attach", "--sig-proxy", self.name], self.log, stop_signal=signal.SIGTERM
        )

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        """Waits until the condition holds. Raises at once, with the log, if the container ends."""

        def holds() -> object:
            self._attached.check()
            return condition()

        wait_until(holds, what, 180)

    def wait_for_log(self, text: str) -> None:
        self.wait_for(lambda: text in self.log.read_text(), f"{text} in {self.log}")

    def execute(self, *command: str) -> str:
        return podman("exec", self.name, *command)

    def stop(self, seconds: int = 30) -> int:
        """Sends SIGTERM, and SIGKILL after that many seconds, and returns the exit code."""
        podman("stop", f"--time={seconds}", self.name)
        return int(podman("wait", self.name))

    def remove(self) -> None:
        podman("rm", "--force", "--time=0", self.name)
        self._attached.stop()


@contextmanager
def running(arguments: Sequence[str], folder: Path) -> Iterator[Container]:
    """Starts a container with those arguments of `podman run`, and removes it afterwards."""
    container = Container(arguments, folder)
    try:
        yield container
    finally:
        container.remove()

"""Installs each Airflow version in its own virtual environment, so that its pins cannot clash with dagcue's.

To add a version or refresh its pins:

    echo 'apache-airflow[postgres,http]==V' | uv pip compile - --universal --python-version 3.11 \\
        --no-header --no-annotate -o sandbox/constraints/airflow-V.txt

For 2.11.2, add `cryptography<47` to the input. With a newer one, Airflow cannot store a connection's secrets.

For 3.0.6, add `--exclude-newer 2025-09-05`. On a later FastAPI its tasks cannot report back, and it
replies before it commits. Then pin providers-http==5.5.0, the first with HttpNotifier, and the
providers-common-compat==1.8.0 that it needs.
"""

import fcntl
import hashlib
import subprocess
import sys
from pathlib import Path

from sandbox.tether import SandboxError

DEFAULT_VERSION = "3.3.2"
# The newest Python that each Airflow version declares support for.
NEWEST_PYTHON = {"3.3.2": (3, 14), "3.0.6": (3, 12), "2.11.2": (3, 12)}
STATE = Path(__file__).resolve().parent.parent / ".sandbox"
PROVIDER = STATE.parent / "provider"


def unsupported(version: str) -> str | None:
    """Returns the reason why that Airflow cannot be run with this Python, or None if it can."""
    if version not in NEWEST_PYTHON:
        return f"There are no pins for Airflow {version}; choose from {', '.join(NEWEST_PYTHON)}."
    if sys.version_info[:2] > NEWEST_PYTHON[version]:
        return "Airflow {} needs Python {}.{} or older.".format(version, *NEWEST_PYTHON[version])
    return None


def install(version: str) -> Path:
    """Builds that Airflow's environment if it is missing or out of date, and returns its `bin` directory."""
    if reason := unsupported(version):
        raise SandboxError(reason)
    pins = Path(__file__).resolve().parent / "constraints" / f"airflow-{version}.txt"
    environment = STATE / f"airflow-{version}"
    stamp = environment / "installed"
    # An environment's scripts contain its path, so a checkout that has moved needs a new one.
    wanted = hashlib.sha256(pins.read_bytes() + f"{sys.version}{environment}".encode()).hexdigest()
    STATE.mkdir(exist_ok=True)
    with (STATE / f"airflow-{version}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"Installing Airflow {version} in {environment} (once).", file=sys.stderr, flush=True)
            _uv("venv", "--clear", "-p", sys.executable, str(environment))
            python, package = str(environment / "bin" / "python"), f"apache-airflow[postgres,http]=={version}"
            _uv("pip", "install", "--compile-bytecode", "-p", python, "-c", str(pins), package)
            stamp.write_text(wanted)
        _install_provider(environment)
    return environment / "bin"


def _install_provider(environment: Path) -> None:
    """Installs this checkout's provider package if it has changed, and leaves the rest of the environment.

    An editable install would not do: an Airflow that is running would see its entry point but not its code.
    """
    files = [PROVIDER / "pyproject.toml", *sorted((PROVIDER / "src").rglob("*.py"))]
    wanted = hashlib.sha256(b"".join(file.name.encode() + file.read_bytes() for file in files)).hexdigest()
    stamp = environment / "provider-installed"
    if not stamp.exists() or stamp.read_text() != wanted:
        python = str(environment / "bin" / "python")
        _uv("pip", "install", "--no-deps", "--reinstall", "-p", python, str(PROVIDER))
        stamp.write_text(wanted)


def _uv(*arguments: str) -> None:
    argv = [sys.executable, "-m", "uv", "--quiet", *arguments]
    process = subprocess.run(argv, capture_output=True, text=True, check=False)
    if process.returncode != 0:
        raise SandboxError(f"Installing Airflow failed at `uv {' '.join(arguments)}`:\n{process.stderr}")

"""Installs the programs that Debian does not have, from conda-forge."""

import shutil
import subprocess
from pathlib import Path

from sandbox.airflow_install import STATE
from sandbox.tether import SandboxError


def install(package: str, version: str, program: str) -> Path:
    """Installs a package from conda-forge once, and returns the path of that program."""
    name = package.removesuffix("-server")
    environment = STATE / f"{name}-{version}"
    if not (environment / "bin" / program).exists():
        if not shutil.which("micromamba"):
            raise SandboxError(f"Installing {name} needs micromamba: see https://mamba.readthedocs.io")
        argv = ["micromamba", "create", "-y", "-q", "-p", str(environment), "-c", "conda-forge"]
        subprocess.run([*argv, f"{package}={version}"], check=True)
    return environment / "bin" / program

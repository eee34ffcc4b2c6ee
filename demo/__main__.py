"""Start a real Airflow and dagcue, walk through three nights of one rule, and stay up until Ctrl-C."""

import os
import secrets
import shlex
import shutil
import signal
import socket
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import click
import urllib3

from demo.company import ALERTS, DAGS, ROOT, Company
from demo.progress import heading, step
from demo.story import RULE, Story
from sandbox.airflow import RealAirflow
from sandbox.airflow_install import DEFAULT_VERSION, STATE
from sandbox.replica import Replica, airflow_table
from sandbox.tether import SandboxError, Tethered, free_port, wait_until

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_HISTORY_SECONDS = 600
_LOGS = STATE / "demo-logs"


@click.command(help=__doc__, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--once", is_flag=True, help="Stop after the story. Exit 0 only if it went as expected.")
@click.option("--port", default=8750, type=click.IntRange(1, 65535), help="dagcue's port, if it is free.")
def main(once: bool, port: int) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt)
    succeeded = False
    try:
        with ExitStack() as running:
            try:
                dagcue, airflow, company = _start(running, port)
                Story(dagcue, airflow, company).run()
                succeeded = True
                click.secho("\nEverything went as expected.", fg="green", bold=True)
                if not once:
                    _print_next_steps(dagcue, airflow)
                    _wait_for_stop(dagcue, airflow)
            finally:
                _ignore_signals()
    except KeyboardInterrupt:
        click.echo("\nEverything has been stopped and removed.")
        sys.exit(0 if succeeded else 130)
    except (SandboxError, OSError, urllib3.exceptions.HTTPError) as error:
        sys.exit(f"\nThe demo failed, and everything has been stopped. {error}")


def _interrupt(*_: object) -> None:
    _ignore_signals()
    raise KeyboardInterrupt


def _ignore_signals() -> None:
    """Ignores further stop signals, so that a second Ctrl-C cannot cut the clean-up short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _start(running: ExitStack, port: int) -> tuple[Replica, RealAirflow, Company]:
    """Starts the sample company, Airflow and dagcue, and registers their clean-up on `running`.

    Airflow's and dagcue's are registered before they start, because a signal may interrupt a start.
    """
    heading("Setting up, on this machine's loopback only")
    with step(f"Installing Airflow {DEFAULT_VERSION} in .sandbox/, if this is the first time"):
        airflow = RealAirflow(dags=DAGS)
        running.callback(airflow.stop)
    folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="dagcue-demo-")))
    running.push(partial(_keep_logs, airflow.home, folder))
    company, config = Company(folder), folder / "dagcue.toml"
    company_config = running.enter_context(company.opened())
    config.write_text(
        company_config + airflow_table(airflow.settings(), poll="1s", timeout="60s"), encoding="utf-8"
    )
    history = _start_history(folder)
    running.callback(history.stop)
    with step("Starting Airflow"):
        airflow.start()
    with step("Replaying four weeks of sample history"):
        history.finish(_HISTORY_SECONDS)
    dagcue = Replica(folder, token=f"dagcue_{secrets.token_urlsafe(24)}", port=usable_port(port))
    config.write_text(f'url = "{dagcue.url}"\n{config.read_text("utf-8")}', encoding="utf-8")
    running.callback(dagcue.stop)
    port_note = "" if dagcue.port == port else f", as port {port} is in use"
    with step(f"Starting dagcue at {dagcue.url}{port_note}"):
        dagcue.start()
        # Until it has signed in to Airflow, `apply` would warn that it could not check the DAGs.
        with suppress(SandboxError):
            wait_until(lambda: not dagcue.api("GET", f"/v1/rules/{RULE}")["warnings"], "its sign-in", 60)
    return dagcue, airflow, company


def _keep_logs(airflow_home: Path, folder: Path, error_type: type[BaseException] | None, *_: object) -> None:
    """Copies the logs out of the two temporary folders after a failure, before those are removed."""
    if error_type and issubclass(error_type, Exception):
        shutil.rmtree(_LOGS, ignore_errors=True)
        _LOGS.mkdir(parents=True)
        for log in [*airflow_home.glob("*.log"), *folder.glob("*.log")]:
            shutil.copy(log, _LOGS)
        click.echo(f"\nThe logs are in {_LOGS}.", err=True)


def _start_history(folder: Path) -> Tethered:
    """Starts generating the sample history in its own process, so that it overlaps Airflow's start."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("DAGCUE_")}
    argv = [sys.executable, "-m", "demo.history"]
    return Tethered(argv, folder / "history.log", env=inherited | {"PYTHONPATH": str(ROOT)})


def usable_port(wanted: int) -> int:
    """Returns the wanted port if it is free, or else any free port."""
    try:
        socket.create_server(("127.0.0.1", wanted)).close()
    except OSError:
        return free_port()
    return wanted


def _print_next_steps(dagcue: Replica, airflow: RealAirflow) -> None:
    heading("It is all still running. Ctrl-C stops and removes everything.")
    click.echo(
        f"""
  Console   {dagcue.url}/sign-in#token={dagcue.token}
  API       {dagcue.url}/docs
  Airflow   {airflow.url}  (admin / {airflow.password})
  Files     {dagcue.folder}  (dagcue.toml, the warehouse, the log, {ALERTS})

What the console shows from before this start is sample history: dagcue's own decisions about made-up data, on
a replayed clock. Those runs went to a stand-in, so this Airflow does not have them.

Send an event, and see load_batch run in Airflow:

  curl {dagcue.url}/v1/events -H 'Authorization: Bearer {dagcue.token}' \\
    -d '{{"type": "batch.ready", "partition": "my-first-batch"}}'

Or use the command line, in another terminal:

  export PATH={shlex.quote(str(Path(sys.executable).parent))}:"$PATH"
  export DAGCUE_URL={dagcue.url} DAGCUE_TOKEN={dagcue.token}
  dagcue why one-run-per-batch
  dagcue backtest {RULE} --set min_rows=80000
  dagcue decisions --state waiting,failed
"""
    )


def _wait_for_stop(dagcue: Replica, airflow: RealAirflow) -> None:
    """Blocks until a signal arrives, or until Airflow or dagcue stops."""
    while airflow.check() and dagcue.is_ready():
        time.sleep(2)


if __name__ == "__main__":
    main(prog_name="python -m demo")

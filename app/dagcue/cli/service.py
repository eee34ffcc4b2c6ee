"""The commands that run the service."""

import os
import signal
import sys
import threading
from contextlib import closing
from pathlib import Path

import click

# A thread that comes back from the database or the network waits this long for the interpreter while another
# computes. A launch has dozens of such waits, which add up to 100 ms at Python's default of 5 ms.
SWITCH_INTERVAL_SECONDS = 0.0005

config_option = click.option(
    "--config",
    type=click.Path(path_type=Path),
    help="The operator's file. Default: $DAGCUE_CONFIG, else ./dagcue.toml if there is one.",
)


def _obey_sigterm_while_starting() -> None:
    """Makes SIGTERM end a container's first process, for which Linux drops a signal that has no handler."""
    if os.getpid() == 1:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))


@click.command()
@config_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8750, type=click.IntRange(0, 65535), show_default=True, help="The port.")
@click.option("--no-worker", is_flag=True, help="Only take requests; `dagcue worker` does the rest.")
@click.option(
    "--processes",
    default=1,
    type=click.IntRange(1, 64),
    show_default=True,
    help="How many identical processes to run.",
)
def serve(config: Path | None, host: str, port: int, no_worker: bool, processes: int) -> None:
    """Migrate the database, then run the API and a worker."""
    _obey_sigterm_while_starting()
    from dagcue.app import start_up
    from dagcue.cli.server import Server, listen

    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    listener = listen(host, port)
    Server(start_up(config, serves_api=True), listener, processes, with_worker=not no_worker).run()


@click.command()
@config_option
def worker(config: Path | None) -> None:
    """Migrate the database, then run a worker with no API."""
    _obey_sigterm_while_starting()
    import structlog

    from dagcue.app import start_up
    from dagcue.services.operations.startup import build_runtime
    from dagcue.worker.worker import Worker

    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    log = structlog.get_logger()
    with closing(build_runtime(start_up(config, serves_api=False))) as rt:
        rt.presence.keep_alive()
        running = Worker(rt)
        running.start()
        log.info("worker_started")
        stop.wait()
        running.stop()
    log.info("stopped")

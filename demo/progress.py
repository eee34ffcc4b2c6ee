"""Prints the demo's headings and progress."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

_REMIND_SECONDS = 15


def heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


@contextmanager
def step(description: str) -> Iterator[None]:
    """Shows that a step is in progress, and then how long it took."""
    started_at = time.monotonic()
    with _spinner(description) if sys.stdout.isatty() else _reminders(description, started_at):
        yield
    click.echo(f"{click.style('done', fg='green')}  {description} ({time.monotonic() - started_at:.0f} s)")


@contextmanager
def _spinner(description: str) -> Iterator[None]:
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(), transient=True) as progress:
        progress.add_task(description)
        yield


@contextmanager
def _reminders(description: str, started_at: float) -> Iterator[None]:
    """Prints a line at intervals while a step runs, for output that is not a terminal."""
    finished = threading.Event()

    def remind() -> None:
        while not finished.wait(_REMIND_SECONDS):
            click.echo(f"...   {description} ({time.monotonic() - started_at:.0f} s so far)")

    click.echo(f"...   {description}")
    threading.Thread(target=remind, name="reminders", daemon=True).start()
    try:
        yield
    finally:
        finished.set()

"""What a forecast is made from: the stages that a decision still has ahead of it, and what each waits for."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from dagcue.core.decisions.decision import Key
from dagcue.core.forecasts.history import Anchor
from dagcue.core.forecasts.usual import Usual


@dataclass(frozen=True)
class Arrival:
    """A condition that is not met yet, and that only its own history can time."""

    name: str
    anchor: Anchor
    usual: Usual | None
    # Whether it is known not to have come. A source is not read while other conditions are unmet.
    is_lacking: bool = True


@dataclass(frozen=True)
class FixedTime:
    """A `time` condition, which needs no history."""

    name: str
    at: datetime


@dataclass(frozen=True)
class Join:
    """A wait for `needed` of several things, and then for up to `grace` for the rest."""

    parts: tuple["Input", ...]
    needed: int
    grace: timedelta = timedelta(0)


@dataclass(frozen=True, eq=False)
class Stage:
    """One partition of one rule and member that has yet to succeed, whether or not it has opened."""

    key: Key
    team: str
    inputs: tuple["Input", ...] = ()
    # How long it waits for its limits once it is ready, and how long its run takes.
    queueing: Usual | None = None
    running: Usual | None = None
    # When its tick or its retry is due, if that is still to come.
    opens_at: datetime | None = None
    is_retry: bool = False
    # When it goes on without its inputs, under `on_timeout: launch`.
    gives_up_at: datetime | None = None
    ready_at: datetime | None = None
    sent_at: datetime | None = None
    # Gives the first time, from the given one, at which pauses, holds and its window let it launch. That is
    # None if one of them has no end.
    may_launch_at: Callable[[datetime], datetime | None] | None = None
    # How it ended, such as `failed`, if it has done so in a way that is of no use to what waits for it.
    ended_as: str | None = None
    # Whether something broken holds it now, such as an unreadable source or a paused DAG.
    has_fault: bool = False


Input = Arrival | FixedTime | Join | Stage

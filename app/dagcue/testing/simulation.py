"""`Simulation`, which has a method for each step of a rule test."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, date, datetime, timedelta
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Self

from dagcue.core.documents.read import check_storable
from dagcue.core.errors import RequestError
from dagcue.core.rule_tests.schema import parse_step, parse_target
from dagcue.core.time.date_parsing import TimeError
from dagcue.core.time.instant import parse_instant
from dagcue.rule_files.offline import check_offline
from dagcue.rule_files.read import read_rules
from dagcue.testing.clock import VirtualClock
from dagcue.testing.errors import InvalidTest
from dagcue.testing.installation import install, parse_rules
from dagcue.testing.stand_ins import StandIns
from dagcue.testing.step_runner import StepRunner
from dagcue.testing.stepped_worker import SteppedWorker

# pytest leaves this module's frames out of a traceback.
__tracebackhide__ = True

Document = Mapping[str, Any]
# A partition's key in any spelling, or a date or time within it. None stands for the newest decision's.
PartitionName = str | date | None
# A member's id, or a mapping of its keys.
MemberName = str | int | Document | None


class Simulation:
    """A whole dagcue with those rules and calendars, which were saved at `start`. Use it in a `with` block.

    Each method does all the work that follows from it before it returns. One that is given something wrong
    raises `InvalidTest`, and one that finds the rules in the wrong state raises `ExpectationFailed`.
    `database` is the URL of an empty database to use in place of a temporary SQLite file.
    """

    def __init__(
        self,
        rules: Sequence[Document],
        start: datetime | str,
        *,
        calendars: Sequence[Document] = (),
        database: str | None = None,
    ) -> None:
        with ExitStack() as stack, _as_invalid_test():
            self._clock = VirtualClock(parse_instant(_as_text(start)))
            parsed = parse_rules(rules, calendars)
            outside = StandIns(parsed, self._clock)
            if database is None:
                database = f"sqlite:///{stack.enter_context(TemporaryDirectory(prefix='dagcue-'))}/test.db"
            rt = stack.enter_context(closing(outside.build_runtime(database, secrets.token_hex())))
            warns = any(deadline.warn for rule in parsed for deadline in rule.deadlines)
            worker = SteppedWorker(rt, self._clock, outside.airflows, warns=warns)
            install(rt, rules, calendars)
            worker.settle()
            self._runner = StepRunner(rt, outside, worker)
            self._resources = stack.pop_all()

    @classmethod
    def from_files(
        cls, *paths: str | PathLike[str], start: datetime | str, variables: Mapping[str, Any] | None = None
    ) -> Self:
        """Simulates all the rules and calendars in those files and folders, as `dagcue apply` finds them."""
        files = read_rules(list(map(Path, paths)), variables)
        check_offline(files, datetime.now(UTC))
        if errors := [each for each in files.findings if each.severity == "error"]:
            raise InvalidTest("\n".join(f"{each.place}: {each.text}" for each in errors))
        rules, calendars = ([each.document for each in found] for found in (files.rules, files.calendars))
        return cls(rules, start, calendars=calendars)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Removes the temporary database."""
        self._resources.close()

    @property
    def now(self) -> datetime:
        """The time on the virtual clock."""
        return self._clock.now

    def observe(
        self,
        rule: str,
        condition: str,
        value: Any = ...,
        *,
        partition: PartitionName = None,
        member: MemberName = None,
        part: PartitionName = None,
        unknown: bool = False,
        state: str | None = None,
        body: Any = ...,
        files: Sequence[str | Document] | None = None,
    ) -> None:
        """Sets what a condition reads from now on. A waiting decision sees that at its next poll."""
        given = {"value": value, "body": body, "unknown": unknown or None, "files": _as_list(files)}
        given["state"] = state
        readings = {name: each for name, each in given.items() if each is not ...}
        self.step(
            {
                "observe": _target(
                    rule, partition, member, condition=condition, part=_as_text(part), **readings
                )
            }
        )

    def observe_members(
        self,
        rule: str,
        members: Sequence[MemberName] | None = None,
        *,
        partition: PartitionName = None,
        unknown: bool = False,
    ) -> None:
        """Sets what the query of the rule's `for_each` gives from now on."""
        self.step(
            {"observe": _target(rule, partition, None, members=_as_list(members), unknown=unknown or None)}
        )

    def emit(
        self,
        type: str,
        partition: PartitionName = None,
        *,
        id: str | None = None,
        time: datetime | str | None = None,
        data: Any = None,
    ) -> None:
        """Sends an event, as to `/v1/events`."""
        event = {
            "type": type,
            "partition": _as_text(partition),
            "id": id,
            "time": _as_text(time),
            "data": data,
        }
        self.step({"emit": event})

    def wait(self, duration: timedelta | str) -> None:
        """Lets time pass, as in `wait("90m")`, and does all the work that comes due."""
        if isinstance(duration, timedelta):
            self.until(self.now + duration)
        else:
            self.step({"wait": duration})

    def until(self, instant: datetime | str) -> None:
        """Lets time pass up to and including that instant, which is in UTC unless it has an offset."""
        self.step({"until": _as_text(instant)})

    def finish(
        self,
        rule: str,
        partition: PartitionName = None,
        state: Literal["success", "failed"] = "success",
        *,
        member: MemberName = None,
        task: str | None = None,
    ) -> None:
        """Ends the run of the partition's latest attempt, or one of its tasks. With no member, all end."""
        self.step({"finish": _target(rule, partition, member, state=state, task=task)})

    def approve(
        self, rule: str, partition: PartitionName = None, *, member: MemberName = None, by: str | None = None
    ) -> None:
        """Approves a waiting decision, by default as the first of the rule's approvers."""
        self.step({"approve": _target(rule, partition, member, by=by)})

    def retry(self, rule: str, partition: PartitionName = None, *, member: MemberName = None) -> None:
        """Opens the next attempt of an ended decision."""
        self.step({"retry": _target(rule, partition, member)})

    def force(self, rule: str, partition: PartitionName = None, *, member: MemberName = None) -> None:
        """Waives a decision's conditions."""
        self.step({"force": _target(rule, partition, member)})

    def cancel(self, rule: str, partition: PartitionName = None, *, member: MemberName = None) -> None:
        """Cancels a decision, and stops its run."""
        self.step({"cancel": _target(rule, partition, member)})

    def run(self, rule: str, partition: str | date, *, member: MemberName = None) -> None:
        """Opens a partition's decision by hand. Its conditions still apply."""
        self.step({"run": _target(rule, partition, member)})

    def pause(
        self, rule: str, *, start: str | None = None, until: str | None = None, reason: str | None = None
    ) -> None:
        """Pauses a rule. `start` and `until` are times or durations, like the API's `from` and `until`."""
        self.step({"pause": {"rule": rule, "from": start, "until": until, "reason": reason}})

    def resume(self, rule: str) -> None:
        """Ends the rule's pauses that are in force."""
        self.step({"resume": {"rule": rule}})

    def expect(
        self,
        rule: str,
        partition: PartitionName = None,
        *,
        member: MemberName = None,
        state: str | None = None,
        reason: str | None = None,
        attempt: int | None = None,
        dag: str | None = None,
        conf: Document | None = None,
        runs: int | None = None,
        alerts: Sequence[str] | None = None,
    ) -> None:
        """Checks the partition's latest attempt. `state="none"` means that it has no decision."""
        wanted = {"state": state, "reason": reason, "attempt": attempt, "dag": dag, "runs": runs}
        some_conf = dict(conf) if isinstance(conf, Mapping) else conf
        given = _target(rule, partition, member, conf=some_conf, alerts=_as_list(alerts), **wanted)
        self.step({"expect": {name: value for name, value in given.items() if value is not None}})

    def decision(
        self, rule: str, partition: PartitionName = None, *, member: MemberName = None
    ) -> dict[str, Any] | None:
        """Returns the partition's latest attempt as `/v1/decisions` gives it, or None if it has none."""
        with _as_invalid_test():
            return self._runner.document(parse_target(_target(rule, partition, member)))

    def why(self, rule: str, partition: PartitionName = None, *, member: MemberName = None) -> str:
        """Returns what `dagcue why` would print."""
        with _as_invalid_test():
            return self._runner.why(parse_target(_target(rule, partition, member)))

    def step(self, step: Document) -> None:
        """Takes one step that is written as in a test file, such as `{"wait": "1d"}`."""
        with _as_invalid_test():
            self._runner.take(*parse_step(check_storable(dict(step))))


@contextmanager
def _as_invalid_test() -> Iterator[None]:
    """Turns the errors with which the services refuse a request into the public one."""
    try:
        yield
    except (RequestError, TimeError) as error:
        raise InvalidTest(str(error)) from error


def _target(rule: str, partition: PartitionName, member: MemberName, **others: Any) -> dict[str, Any]:
    named = dict(member) if isinstance(member, Mapping) else member
    return {"rule": rule, "partition": _as_text(partition), "member": named, **others}


def _as_text(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else value


def _as_list(value: Sequence[Any] | None) -> Any:
    return value if value is None or isinstance(value, str) else list(value)

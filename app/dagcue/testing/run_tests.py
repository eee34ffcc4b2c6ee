"""Runs the tests that were read from files, and says where in its file each one went wrong."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from dagcue.core.access import matches_any
from dagcue.core.errors import Invalid, quoted, suggest
from dagcue.core.rule_tests.schema import parse_test
from dagcue.core.rule_tests.scope import rules_in_scope
from dagcue.core.rules.rule import Rule
from dagcue.core.rules.schema import calendar_name
from dagcue.core.time.instant import format_instant
from dagcue.rule_files.read import RuleFiles
from dagcue.rule_files.written import Written
from dagcue.testing.errors import ExpectationFailed, InvalidTest
from dagcue.testing.simulation import Simulation


@dataclass(frozen=True)
class Result:
    """How one test ended. `file` and `line` are where it went wrong or, if it passed, where it begins."""

    test: str
    # `failed` means that the rules did something else, and `error` that the test or a rule is wrong.
    status: Literal["passed", "failed", "error"]
    file: str
    line: int | None
    seconds: float
    message: str | None = None
    # The time on the virtual clock, and what `dagcue why` would have said then.
    at: str | None = None
    why: str | None = None


def run_tests(files: RuleFiles, rules: Mapping[str, Rule]) -> Iterator[Result]:
    """Runs each test in a simulation of its own. The files have no error, and `rules` are theirs, parsed."""
    for test in files.tests:
        yield _TestRun(files, rules, test).result()


class _TestRun:
    def __init__(self, files: RuleFiles, rules: Mapping[str, Rule], test: Written) -> None:
        self._files, self._rules, self._test = files, rules, test
        self._loaded = parse_test(test.document)
        self._began = time.perf_counter()

    def result(self) -> Result:
        named = {
            f"steps.{index}.{kind}.rule": given["rule"]
            for index, step in enumerate(self._loaded["steps"])
            for kind, given in step.items()
            if isinstance(given, dict)
        }
        for path, name in named.items():
            if name not in self._rules:
                message = f"There is no rule {quoted(name)} in these files. {suggest(name, self._rules)}"
                return self._ended("error", self._test, path, message)
        if unheard := next(self._unheard_events(), None):
            return self._ended("error", self._test, *unheard)
        in_scope = rules_in_scope(named.values(), self._rules)
        rules = [each for each in self._files.rules if each.name in in_scope]
        used = {calendar_name(each.document) for each in rules}
        calendars = [each.document for each in self._files.calendars if each.calendar in used]
        try:
            simulation = Simulation(
                [each.document for each in rules], self._loaded["start"], calendars=calendars
            )
        except InvalidTest as error:
            path, message = _first_error(error)
            _, index, field = [*path.split(".", 2), "", ""][:3]
            if index.isdecimal():
                return self._ended("error", rules[int(index)], field, f"{field}: {message}")
            return self._ended("error", self._test, "", message)
        with simulation:
            return self._take_steps(simulation)

    def _unheard_events(self) -> Iterator[tuple[str, str]]:
        """Yields the path and a message for each event whose type no rule waits on, which must be a slip."""
        globs = {use.name for rule in self._rules.values() for use in rule.uses if use.kind == "event"}
        for index, step in enumerate(self._loaded["steps"]):
            for event in step.get("emit", ()):
                if not matches_any(event.type, globs):
                    message = f"No rule in these files waits on {quoted(event.type)}."
                    yield f"steps.{index}", f"{message} {suggest(event.type, globs)}"

    def _take_steps(self, simulation: Simulation) -> Result:
        for index, step in enumerate(self._test.document["steps"]):
            try:
                simulation.step(step)
            except InvalidTest as error:
                path, message = _first_error(error)
                return self._ended("error", self._test, f"steps.{index}.{path}", message)
            except ExpectationFailed as failure:
                at = format_instant(simulation.now.replace(microsecond=0))
                return self._ended("failed", self._test, f"steps.{index}", failure.message, at, failure.why)
        return self._ended("passed", self._test, "")

    def _ended(
        self, status: Literal["passed", "failed", "error"], where: Written, path: str, *details: str
    ) -> Result:
        seconds = round(time.perf_counter() - self._began, 3)
        return Result(self._loaded["test"], status, where.file, where.line_of(path), seconds, *details)


def _first_error(error: InvalidTest) -> tuple[str, str]:
    """Returns the path of the first wrong field, which is empty if none is to blame, and its message."""
    if not isinstance(error.__cause__, Invalid):
        return "", str(error)
    path, messages = next(iter(error.__cause__.errors.items()))
    return path.removesuffix(".document"), messages[0]

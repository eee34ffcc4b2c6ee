"""Finds and reads the files of rules, tests and calendars."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dagcue.core.documents.read import check_storable
from dagcue.core.documents.variables import fill_in
from dagcue.core.errors import Invalid, Malformed, RequestError
from dagcue.rule_files.parse import STDIN, Lines, read_documents
from dagcue.rule_files.written import Finding, Written

SUFFIXES = (".yaml", ".yml", ".json")
_RULE_KEYS = {"name", "launch"}


@dataclass
class RuleFiles:
    """What was read from a set of files, and the findings about it."""

    rules: list[Written] = field(default_factory=list)
    tests: list[Written] = field(default_factory=list)
    calendars: list[Written] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def errors(self) -> int:
        return sum(each.severity == "error" for each in self.findings)

    def add(self, file: object, line: int | None, message: str, severity: str = "error") -> None:
        self.findings.append(Finding(severity, str(file), line, None, None, message))


def read_rules(
    paths: Sequence[Path],
    variables: Mapping[str, Any] | None = None,
    *,
    but: Sequence[Path] = (),
    needs_rule: bool = True,
) -> RuleFiles:
    """Reads files and folders, except the files in `but`. It goes on past a bad file, to report them all.

    With `needs_rule`, only rules are wanted: it is an error if there is none, and tests are left out.
    `${NAME}` is replaced only if `variables` is not None.
    """
    found = RuleFiles()
    seen = {os.path.realpath(each) for each in but}
    for path in paths:
        for file in _find_files(path, seen, found):
            _read_file(file, found)
    if needs_rule:
        found.tests.clear()
    if variables is not None:
        for documents in (found.rules, found.tests, found.calendars):
            documents[:] = _with_variables(documents, variables, found)
    _report_duplicates(found, found.rules, "rule", "name", lambda each: each.name)
    _report_duplicates(found, found.calendars, "calendar", "calendar", lambda each: each.calendar)
    is_empty = not found.rules and (needs_rule or not (found.tests or found.calendars))
    if is_empty and not found.errors:
        message = "There is no rule here."
        if paths[0].is_dir():
            message += f" A folder is searched for files that end in {', '.join(SUFFIXES)}."
        found.findings.clear()
        found.add(paths[0], None, message)
    return found


def _find_files(path: Path, seen: set[str], rule_files: RuleFiles) -> Iterator[Path]:
    """Yields each rule file at or under `path` once, following symbolic links.

    A folder that cannot be listed is an error, because `--prune` would otherwise delete its rules.
    """
    if (real := os.path.realpath(path)) in seen:
        return
    seen.add(real)
    if not os.path.isdir(path):
        yield path
        return
    try:
        entries = sorted(path.iterdir())
    except OSError as error:
        rule_files.add(path, None, f"{error.strerror}.")
        return
    for entry in entries:
        name = entry.name.lower()
        wanted = os.path.isdir(entry) or (name.endswith(SUFFIXES) and not name.endswith("schema.json"))
        if wanted and not name.startswith("."):
            yield from _find_files(entry, seen, rule_files)


def _read_file(file: Path, rule_files: RuleFiles) -> None:
    file_name = "<stdin>" if file == STDIN else str(file)
    try:
        documents = read_documents(file)
    except OSError as error:
        rule_files.add(file_name, None, f"{error.strerror}.")
    except Malformed as error:
        rule_files.add(file_name, error.line, error.cause[0].upper() + error.cause[1:])
    except RequestError as error:
        rule_files.add(file_name, None, str(error))
    else:
        _add_documents(documents, file_name, rule_files)


def _add_documents(documents: Sequence[tuple[Any, Lines]], file_name: str, rule_files: RuleFiles) -> None:
    """Adds one file's documents. Each is a rule, a test or a calendar, or a list of those."""
    if not any(value != [] for value, _ in documents):
        rule_files.add(file_name, None, "It holds no rule.", "warning")
    for value, lines in documents:
        items = enumerate(value) if isinstance(value, list) else [("", value)]
        for root, item in items:
            if isinstance(item, dict) and "test" in item and item.keys() & _RULE_KEYS:
                message = "This is both a rule and a test. Put a line of --- between them."
                rule_files.findings.append(
                    Written(item, file_name, lines, str(root)).finding("test", message)
                )
            elif isinstance(item, dict):
                _list_for(item, rule_files).append(Written(item, file_name, lines, str(root)))
            else:
                rule_files.add(
                    file_name,
                    lines[str(root)],
                    "A rule is a mapping with a name and, unless it is a gate, launch.dag.",
                )


def _list_for(document: Mapping[str, Any], rule_files: RuleFiles) -> list[Written]:
    """Returns the list that a document belongs in.

    One that has a field of a rule is a rule whatever else it has, or `apply --prune` could pass over a
    mistyped rule and delete it.
    """
    if document.keys() & _RULE_KEYS:
        return rule_files.rules
    if "test" in document:
        return rule_files.tests
    return rule_files.calendars if "calendar" in document else rule_files.rules


def _with_variables(
    documents: Sequence[Written], variables: Mapping[str, Any], rule_files: RuleFiles
) -> list[Written]:
    """Fills in the variables. A document for which that fails is left out, so that it has no other errors."""
    filled = []
    for each in documents:
        try:
            filled.append(replace(each, document=check_storable(fill_in(each.document, variables))))
        except Invalid as error:
            rule_files.findings += each.findings(error.errors)
        except RequestError as error:
            rule_files.findings.append(each.finding("", str(error)))
    return filled


def _report_duplicates(
    rule_files: RuleFiles,
    documents: Sequence[Written],
    noun: str,
    path: str,
    name_of: Callable[[Written], str | None],
) -> None:
    first: dict[str, Written] = {}
    for each in documents:
        if (name := name_of(each)) and (other := first.setdefault(name, each)) is not each:
            message = f"The {noun} at {other.file}:{other.line_of(path)} has this name too. Rename one."
            rule_files.findings.append(each.finding(path, message))

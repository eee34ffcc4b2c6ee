"""Finds and reads rule files, and records the line of every field so that errors can point to it."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from dagcue.core.documents.read import check_storable, decode, read_json, read_yaml_documents
from dagcue.core.errors import Invalid, Malformed, RequestError, TooLarge, quoted

SUFFIXES = (".yaml", ".yml", ".json")
STDIN = Path("-")
MAX_FILE_BYTES = 16 * 1024 * 1024

# Line numbers by dotted field path. The path of the whole document is "".
Lines = Mapping[str, int]

_JSON_LEXEME = re.compile(r'(?P<text>"(?:[^"\\]|\\.)*+")(?P<key>\s*:)?|[][{},]|[^][{},\s"]+')


@dataclass(frozen=True)
class Finding:
    """An error, warning or note about a rule file."""

    # One of error, warning and note. A note marks something that could not be checked.
    severity: str
    file: str
    line: int | None
    rule: str | None
    field: str | None
    message: str


@dataclass(frozen=True)
class WrittenRule:
    """One rule as it is written in a file, with the lines of its fields."""

    document: dict[str, Any]
    file: str
    lines: Lines
    # The rule's path within its document: an index such as "3" in a list, and otherwise "".
    root: str

    @property
    def name(self) -> str | None:
        name = self.document.get("name")
        return name if isinstance(name, str) else None

    def line_of(self, path: str) -> int:
        return _nearest_line(self.lines, _join_path(self.root, path))

    def finding(self, path: str, message: str, severity: str = "error") -> Finding:
        """Returns a finding at the line of the field `path`. The path `document` means the whole rule."""
        path = "" if path == "document" and path not in self.document else path
        return Finding(severity, self.file, self.line_of(path), self.name, path or None, message)

    def findings(self, errors: Mapping[str, Sequence[str]]) -> list[Finding]:
        return [self.finding(path, message) for path, messages in errors.items() for message in messages]


@dataclass
class RuleFiles:
    """The rules read from a set of files, and the findings about them."""

    rules: list[WrittenRule] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def errors(self) -> int:
        return sum(each.severity == "error" for each in self.findings)

    def add(self, file: object, line: int | None, message: str, severity: str = "error") -> None:
        self.findings.append(Finding(severity, str(file), line, None, None, message))


def read_rules(paths: Sequence[Path]) -> RuleFiles:
    """Reads the rules in files and folders. It continues past a bad file, so one run reports them all."""
    rule_files = RuleFiles()
    seen: set[str] = set()
    for path in paths:
        for file in _find_files(path, seen, rule_files):
            _read_file(file, rule_files)
    _report_duplicate_names(rule_files)
    if not rule_files.rules and not rule_files.errors:
        message = "There is no rule here."
        if paths[0].is_dir():
            message += f" A folder is searched for files that end in {', '.join(SUFFIXES)}."
        rule_files.findings.clear()
        rule_files.add(paths[0], None, message)
    return rule_files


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
        raw = _read_bytes(file)
        documents = _parse_json(raw) if file.suffix.lower() == ".json" else _parse_yaml(raw)
    except OSError as error:
        rule_files.add(file_name, None, f"{error.strerror}.")
    except Malformed as error:
        rule_files.add(file_name, error.line, error.cause[0].upper() + error.cause[1:])
    except RequestError as error:
        rule_files.add(file_name, None, str(error))
    else:
        _add_rules(documents, file_name, rule_files)


def _add_rules(documents: Sequence[tuple[Any, Lines]], file_name: str, rule_files: RuleFiles) -> None:
    """Adds the rules in one file's documents. Each document is a rule or a list of rules."""
    if not any(value != [] for value, _ in documents):
        rule_files.add(file_name, None, "It holds no rule.", "warning")
    for value, lines in documents:
        items = enumerate(value) if isinstance(value, list) else [("", value)]
        for root, item in items:
            if isinstance(item, dict):
                rule_files.rules.append(WrittenRule(item, file_name, lines, str(root)))
            else:
                rule_files.add(
                    file_name, lines[str(root)], "A rule is a mapping with at least a name and launch.dag."
                )


def _read_bytes(file: Path) -> bytes:
    if file == STDIN:
        raw = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    else:
        with file.open("rb") as stream:
            raw = stream.read(MAX_FILE_BYTES + 1)
    if len(raw) > MAX_FILE_BYTES:
        raise TooLarge(f"A file may be {MAX_FILE_BYTES // 2**20} MiB at most.")
    return raw


def _parse_yaml(raw: bytes) -> list[tuple[Any, Lines]]:
    documents: list[tuple[Any, Lines]] = []
    for value, node in read_yaml_documents(raw):
        lines = dict(_yaml_lines(node, "", node.start_mark.line + 1))
        try:
            documents.append((check_storable(value), lines))
        except Invalid as error:
            raise _error_at_line(error, lines) from None
    return documents


def _yaml_lines(node: Node, path: str, line: int) -> Iterator[tuple[str, int]]:
    yield path, line
    if isinstance(node, SequenceNode):
        for index, item in enumerate(node.value):
            yield from _yaml_lines(item, _join_path(path, index), item.start_mark.line + 1)
    elif isinstance(node, MappingNode):
        for key, value in node.value:
            yield from _yaml_lines(value, _join_path(path, key.value), key.start_mark.line + 1)


def _parse_json(raw: bytes) -> list[tuple[Any, Lines]]:
    try:
        return [(read_json(raw), _json_lines(decode(raw)))]
    except Invalid as error:
        raise _error_at_line(error, _json_lines(decode(raw))) from None


def _json_lines(text: str) -> Lines:
    """Returns the line of each field in valid JSON text, and rejects a repeated key.

    The json module keeps no positions, and accepts repeated keys.
    """
    lines: dict[tuple[int | str, ...], int] = {}
    path: list[int | str] = []
    line, counted_to = 1, 0
    for lexeme in _JSON_LEXEME.finditer(text):
        line, counted_to = line + text.count("\n", counted_to, lexeme.start()), lexeme.start()
        if lexeme["key"]:
            path[-1] = json.loads(lexeme["text"])
            if tuple(path) in lines:
                raise Malformed(f"the key {quoted(path[-1])} is given twice. Keep one.", line)
        if lexeme[0] in ("]", "}"):
            path.pop()
        elif lexeme[0] != ",":
            lines.setdefault(tuple(path), line)
            if lexeme[0] in ("[", "{"):
                path.append(0 if lexeme[0] == "[" else "")
        elif isinstance(path[-1], int):
            path[-1] += 1
    return {".".join(map(str, path)): line for path, line in lines.items()}


def _error_at_line(error: Invalid, lines: Lines) -> Malformed:
    """Converts an error about one field into an error at that field's line."""
    [(path, [message])] = error.errors.items()
    return Malformed(f"the value at {path}: {message}", _nearest_line(lines, path))


def _report_duplicate_names(rule_files: RuleFiles) -> None:
    first: dict[str, WrittenRule] = {}
    for rule in rule_files.rules:
        if rule.name and (other := first.setdefault(rule.name, rule)) is not rule:
            message = f"The rule at {other.file}:{other.line_of('name')} has this name too. Rename one."
            rule_files.findings.append(rule.finding("name", message))


def _join_path(path: str, part: object) -> str:
    return f"{path}.{part}" if path and part != "" else f"{path}{part}"


def _nearest_line(lines: Lines, path: str) -> int:
    """Returns the field's line. A missing field gets the line of its nearest parent."""
    while path not in lines:
        path = path.rpartition(".")[0]
    return lines[path]

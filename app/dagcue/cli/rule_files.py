"""Finds and reads rule files, and keeps the line of every field."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from dagcue.core.documents.read import decode, read_json, read_yaml_documents, storable
from dagcue.core.errors import Invalid, Malformed, RequestError, TooLarge, quoted

SUFFIXES = (".yaml", ".yml", ".json")
STDIN = Path("-")
MAX_FILE_BYTES = 16 * 1024 * 1024

# By dotted field path; the whole is "".
Lines = Mapping[str, int]

_JSON_TOKEN = re.compile(r'(?P<text>"(?:[^"\\]|\\.)*+")(?P<key>\s*:)?|[][{},]|[^][{},\s"]+')


@dataclass(frozen=True)
class Finding:
    # error, warning, or note for what could not be checked.
    severity: str
    file: str
    line: int | None
    rule: str | None
    field: str | None
    message: str


@dataclass(frozen=True)
class Written:
    """One rule, as a file has it."""

    document: dict[str, Any]
    file: str
    lines: Lines
    # Its path within its document: "3" in a list, else "".
    root: str

    @property
    def name(self) -> str | None:
        name = self.document.get("name")
        return name if isinstance(name, str) else None

    def line_of(self, path: str) -> int:
        return _nearest(self.lines, _joined(self.root, path))

    def finding(self, path: str, message: str, severity: str = "error") -> Finding:
        path = "" if path == "document" and path not in self.document else path
        return Finding(severity, self.file, self.line_of(path), self.name, path or None, message)

    def findings(self, errors: Mapping[str, Sequence[str]]) -> list[Finding]:
        return [self.finding(path, message) for path, messages in errors.items() for message in messages]


@dataclass
class Reading:
    rules: list[Written] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def errors(self) -> int:
        return sum(each.severity == "error" for each in self.findings)

    def add(self, file: object, line: int | None, message: str, severity: str = "error") -> None:
        self.findings.append(Finding(severity, str(file), line, None, None, message))


def read_rules(paths: Sequence[Path]) -> Reading:
    """Goes on past a bad file, so that one run names them all."""
    reading = Reading()
    seen: set[str] = set()
    for path in paths:
        for file in _files(path, seen, reading):
            _read_file(file, reading)
    _refuse_namesakes(reading)
    if not reading.rules and not reading.errors:
        advice = f"A folder is searched for files that end in {', '.join(SUFFIXES)}."
        reading.findings.clear()
        reading.add(paths[0], None, "There is no rule here." + f" {advice}" * paths[0].is_dir())
    return reading


def _files(path: Path, seen: set[str], reading: Reading) -> Iterator[Path]:
    """Follows links, and gives nothing twice. What cannot be listed is an error, for --prune's sake."""
    if (real := os.path.realpath(path)) in seen:
        return
    seen.add(real)
    if not os.path.isdir(path):
        yield path
        return
    try:
        entries = sorted(path.iterdir())
    except OSError as error:
        reading.add(path, None, f"{error.strerror}.")
        return
    for entry in entries:
        name = entry.name.lower()
        wanted = os.path.isdir(entry) or (name.endswith(SUFFIXES) and not name.endswith("schema.json"))
        if wanted and not name.startswith("."):
            yield from _files(entry, seen, reading)


def _read_file(file: Path, reading: Reading) -> None:
    shown = "<stdin>" if file == STDIN else str(file)
    try:
        raw = _content(file)
        documents = _json(raw) if file.suffix.lower() == ".json" else _yaml(raw)
    except OSError as error:
        reading.add(shown, None, f"{error.strerror}.")
    except Malformed as error:
        reading.add(shown, error.line, error.cause[0].upper() + error.cause[1:])
    except RequestError as error:
        reading.add(shown, None, str(error))
    else:
        _take(documents, shown, reading)


def _take(documents: Sequence[tuple[Any, Lines]], shown: str, reading: Reading) -> None:
    if not any(value != [] for value, _ in documents):
        reading.add(shown, None, "It holds no rule.", "warning")
    for value, lines in documents:
        for root, item in enumerate(value) if isinstance(value, list) else [("", value)]:
            if isinstance(item, dict):
                reading.rules.append(Written(item, shown, lines, str(root)))
            else:
                reading.add(
                    shown, lines[str(root)], "A rule is a mapping with at least a name and launch.dag."
                )


def _content(file: Path) -> bytes:
    if file == STDIN:
        raw = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    else:
        with file.open("rb") as stream:
            raw = stream.read(MAX_FILE_BYTES + 1)
    if len(raw) > MAX_FILE_BYTES:
        raise TooLarge(f"A file may be {MAX_FILE_BYTES // 2**20} MiB at most.")
    return raw


def _yaml(raw: bytes) -> list[tuple[Any, Lines]]:
    documents: list[tuple[Any, Lines]] = []
    for value, node in read_yaml_documents(raw):
        lines = dict(_yaml_lines(node, "", node.start_mark.line + 1))
        try:
            documents.append((storable(value), lines))
        except Invalid as error:
            raise _placed(error, lines) from None
    return documents


def _yaml_lines(node: Node, path: str, line: int) -> Iterator[tuple[str, int]]:
    yield path, line
    if isinstance(node, SequenceNode):
        for index, item in enumerate(node.value):
            yield from _yaml_lines(item, _joined(path, index), item.start_mark.line + 1)
    elif isinstance(node, MappingNode):
        for key, value in node.value:
            yield from _yaml_lines(value, _joined(path, key.value), key.start_mark.line + 1)


def _json(raw: bytes) -> list[tuple[Any, Lines]]:
    try:
        return [(read_json(raw), _json_lines(decode(raw)))]
    except Invalid as error:
        raise _placed(error, _json_lines(decode(raw))) from None


def _json_lines(text: str) -> Lines:
    """Of text that has parsed. The json module keeps no positions, and lets a repeated key pass."""
    lines: dict[tuple[int | str, ...], int] = {}
    path: list[int | str] = []
    line, counted_to = 1, 0
    for token in _JSON_TOKEN.finditer(text):
        line, counted_to = line + text.count("\n", counted_to, token.start()), token.start()
        if token["key"]:
            path[-1] = json.loads(token["text"])
            if tuple(path) in lines:
                raise Malformed(f"the key {quoted(path[-1])} is given twice. Keep one.", line)
        if token[0] in ("]", "}"):
            path.pop()
        elif token[0] != ",":
            lines.setdefault(tuple(path), line)
            if token[0] in ("[", "{"):
                path.append(0 if token[0] == "[" else "")
        elif isinstance(path[-1], int):
            path[-1] += 1
    return {".".join(map(str, path)): line for path, line in lines.items()}


def _placed(error: Invalid, lines: Lines) -> Malformed:
    [(path, [message])] = error.errors.items()
    return Malformed(f"the value at {path}: {message}", _nearest(lines, path))


def _refuse_namesakes(reading: Reading) -> None:
    first: dict[str, Written] = {}
    for rule in reading.rules:
        if rule.name and (other := first.setdefault(rule.name, rule)) is not rule:
            message = f"The rule at {other.file}:{other.line_of('name')} has this name too. Rename one."
            reading.findings.append(rule.finding("name", message))


def _joined(path: str, more: object) -> str:
    return f"{path}.{more}" if path and more != "" else f"{path}{more}"


def _nearest(lines: Lines, path: str) -> int:
    """A field that is missing has the line of what should hold it."""
    while path not in lines:
        path = path.rpartition(".")[0]
    return lines[path]

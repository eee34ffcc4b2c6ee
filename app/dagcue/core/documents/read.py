"""JSON and YAML as they arrive, read into values that both databases and Airflow can hold."""

import hashlib
import json
import math
import re
from collections import Counter
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from dagcue.core.documents.syntax_hints import json_hint, key_hint, yaml_hint
from dagcue.core.errors import Invalid, Malformed, TooLarge, quoted

MAX_DEPTH = 32
MAX_DIGITS = 100
MAX_YAML_BYTES = 256 * 1024
# Both are counted with every alias expanded, which is what stops an alias bomb.
MAX_YAML_NODES = 20_000
MAX_YAML_CHARACTERS = 1024 * 1024

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
_TOO_MANY = f"YAML may hold {MAX_YAML_NODES:,} keys and values at most, with its aliases expanded."
_TEXT = "tag:yaml.org,2002:str"


compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


def digest(*parts: object) -> str:
    """A short, stable name for values whose `repr` says all there is to them."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def decode(raw: bytes) -> str:
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Malformed("this is not UTF-8 text. Save it as UTF-8.", line) from None


def read_json(raw: bytes, *, unique_keys: bool = False) -> Any:
    text = decode(raw)
    try:
        value = json.loads(text, object_pairs_hook=_unique if unique_keys else None)
    except json.JSONDecodeError as error:
        problem = json_hint(text, error.pos) or error.msg
        raise Malformed(f"not valid JSON: {problem} (column {error.colno})", error.lineno) from None
    except RecursionError:
        raise Malformed(_TOO_DEEP) from None
    except ValueError:
        raise Malformed(f"a number has more than {MAX_DIGITS} digits") from None
    return storable(value)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise Malformed(f"the key {quoted(key)} is given twice. Keep one.")
    return mapping


class _Composer(Composer):
    """Counts as it reads, because reading all of a long list only to refuse it takes seconds."""

    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self.warn_double_anchors = False
        self._count = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._count += 1
        if self._count > MAX_YAML_NODES:
            raise TooLarge(_TOO_MANY)
        return super().compose_node(parent, index)


class _Constructor(SafeConstructor):
    """Leaves dates as the text they were typed as."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def read_yaml(raw: bytes) -> Any:
    documents = read_yaml_documents(raw)
    if len(documents) != 1:
        raise Malformed(f"expected one YAML document, found {len(documents)}")
    return storable(documents[0][0])


def read_yaml_documents(raw: bytes) -> list[tuple[Any, Node]]:
    """Each document of a YAML 1.2 stream that is not empty, beside its node, which knows the lines."""
    if len(raw) > MAX_YAML_BYTES:
        raise TooLarge(f"YAML may be {MAX_YAML_BYTES // 1024} KiB at most. Split it, or send JSON.")
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer, yaml.Constructor = _Composer, _Constructor
    # Checked while reading: the scanner's time grows with the square of the depth.
    yaml.max_depth = MAX_DEPTH + 1
    text = decode(raw)
    try:
        nodes = list(yaml.compose_all(text))
        _inspect(nodes)
        documents = [(yaml.constructor.construct_document(node), node) for node in nodes]
    except YAMLError as error:
        raise _malformed(error, text) from None
    except (ValueError, LookupError, TypeError, OverflowError, AssertionError) as error:
        # What ruamel raises for a value that its tag cannot hold, a wrong escape and an unknown version.
        raise Malformed(f"not valid YAML: {quoted(str(error))}") from None
    return [(value, node) for value, node in documents if value is not None]


def _malformed(error: YAMLError, text: str) -> Malformed:
    mark = getattr(error, "problem_mark", None)
    problem = getattr(error, "problem", None) or str(error).splitlines()[0]
    if "'\\t'" in problem:
        problem = "a tab is used to indent. Use spaces."
    elif "maximum depth" in problem:
        problem = _TOO_DEEP
    elif mark and (slip := yaml_hint(text, mark.line)):
        return Malformed(f"not valid YAML: {slip[0]}", slip[1] + 1)
    return Malformed(f"not valid YAML: {problem[:200]}", mark.line + 1 if mark else None)


def _inspect(roots: list[Node]) -> None:
    pending = [(node, 0) for node in roots]
    count, characters = len(roots), 0
    while pending:
        node, depth = pending.pop()
        if depth > MAX_DEPTH:
            raise Malformed(_TOO_DEEP, node.start_mark.line + 1)
        below = _children(node)
        pending += [(child, depth + 1) for child in below]
        count += len(below)
        characters += len(node.value) if isinstance(node, ScalarNode) else 0
        if count > MAX_YAML_NODES:
            raise TooLarge(_TOO_MANY)
        if characters > MAX_YAML_CHARACTERS:
            raise TooLarge("YAML may hold 1 MiB of text at most, with its aliases expanded.")


def _children(node: Node) -> list[Node]:
    if isinstance(node, MappingNode):
        for key, value in node.value:
            _make_text(key, value)
        return [each for pair in node.value for each in pair]
    return list(node.value) if isinstance(node, SequenceNode) else []


def _make_text(key: Node, value: Node) -> None:
    """JSON keys are text. Some YAML slips show up as keys that are not."""
    line = key.start_mark.line + 1
    if not isinstance(key, ScalarNode):
        raise Malformed('a value that starts with {{ needs quotes, as in "{{ partition.key }}"', line)
    if re.fullmatch(r"\d{3}(\.\d+)?", key.value) and value.value == "":
        raise Malformed(
            f"the comma before {key.value} starts a new key. Write numbers without commas, as in 100000.",
            line,
        )
    if not key.style and (slip := key_hint(key.value)):
        raise Malformed(slip, line)
    if not str(key.tag).endswith(":merge"):
        key.tag = _TEXT


def storable(value: Any) -> Any:
    """Returns `value`, or refuses it, naming the place of what cannot be stored."""
    if found := _flaw(value, 0):
        *path, message = found
        raise Invalid({".".join(path) or "_schema": message})
    return value


def _flaw(value: Any, depth: int) -> list[str] | None:
    if isinstance(value, str):
        flawed = _UNSTORABLE.search(value)
        return ["Holds a NUL or half of a surrogate pair, which is not text."] if flawed else None
    if isinstance(value, float):
        return None if math.isfinite(value) else ["Must be a finite number."]
    if isinstance(value, int):
        return None if abs(value) < 10**MAX_DIGITS else [f"Has more than {MAX_DIGITS} digits."]
    if value is None:
        return None
    if not isinstance(value, dict | list):
        return ["Must be text, a number, true, false, null, a list or a mapping."]
    if depth >= MAX_DEPTH:
        return [f"Is {_TOO_DEEP}."]
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(key, str) and _UNSTORABLE.search(key):
            return ["A key holds a NUL or half of a surrogate pair, which is not text."]
        if found := _flaw(item, depth + 1):
            return [str(key)[:100], *found]
    return None


def merge_patch(target: Any, patch: Any) -> Any:
    """JSON Merge Patch, RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged

"""The rule form, laid out from the rule's own schema, so that it has every field that rules have.

The form carries the whole document beside its inputs. An input changes the document only if its text differs
from what it was given, so nothing that the form cannot show, or that nobody touched, is lost or respelt.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from marshmallow import Schema
from marshmallow import fields as ma

from dagcue.console.yaml_text import as_yaml
from dagcue.core.conditions.base import ConditionForm
from dagcue.core.conditions.registry import CONDITION_SCHEMAS, ConditionField
from dagcue.core.documents.read import read_yaml
from dagcue.core.errors import Invalid, RequestError
from dagcue.core.fields import Named, Parsed, parse_number
from dagcue.core.rules.schema import RuleSchema

Path = tuple[str | int, ...]


@dataclass
class Node:
    """An input, or with a `kind` of `fields`, `items` or `named`, a container of more nodes."""

    path: Path
    kind: str
    shape: ma.Field[Any] | None
    value: Any
    children: list["Node"] = field(default_factory=list)
    # Set on the node of a whole condition, if its type is known.
    condition_form: ConditionForm | None = None

    @property
    def name(self) -> str:
        """As errors name it."""
        return ".".join(map(str, self.path))

    @property
    def key(self) -> str | int:
        return self.path[-1]

    @property
    def is_input(self) -> bool:
        return self.kind not in ("fields", "items", "named")

    @property
    def in_condition(self) -> bool:
        return len(self.path) > 1 and self.path[0] == "conditions"

    @property
    def holds_conditions(self) -> bool:
        return isinstance(getattr(self.shape, "inner", None), ConditionField)

    @property
    def text(self) -> str:
        if self.value is None:
            return ""
        if self.kind == "yaml":
            return as_yaml(self.value).strip()
        if self.kind == "flag":
            return "true" if self.value else ""
        return ", ".join(self.value) if self.kind == "list" else str(self.value)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def form_of(document: dict[str, Any]) -> Node:
    return _fields((), None, RuleSchema(), document)


def _fields(path: Path, shape: ma.Field[Any] | None, schema: Schema, value: Any) -> Node:
    # In the order of their declaration, which `exclude` does not keep.
    shapes = {
        schema.fields[name].data_key or name: schema.fields[name]
        for name in schema.declared_fields
        if name in schema.fields
    }
    children = [_node((*path, key), each, (value or {}).get(key)) for key, each in shapes.items()]
    return Node(path, "fields", shape, value, children)


def _node(path: Path, shape: ma.Field[Any], value: Any) -> Node:
    mapping, sequence = isinstance(value, dict | None), isinstance(value, list | None)
    if isinstance(shape, ConditionField) and isinstance(value, dict):
        kind = str(value.get("type")).strip().lower()
        if schema := CONDITION_SCHEMAS.get(kind):
            return replace(_fields(path, shape, schema, value), condition_form=schema.form)
    elif isinstance(shape, ma.Nested) and mapping:
        return _fields(path, shape, shape.schema, value)
    elif isinstance(shape, Named) and mapping:
        named = [_node((*path, key), shape.item, each) for key, each in (value or {}).items()]
        return Node(path, "named", shape, value, named)
    elif isinstance(shape, ma.List) and not isinstance(shape.inner, Parsed) and sequence:
        items = [_node((*path, at), shape.inner, each) for at, each in enumerate(value or ())]
        return Node(path, "items", shape, value, items)
    return Node(path, _input_kind(shape, value), shape, value)


def _input_kind(shape: ma.Field[Any], value: Any) -> str:
    """YAML for any value that the field's own kind of input could not show as it is."""
    if isinstance(shape, ma.Boolean):
        return "flag" if isinstance(value, bool | None) else "yaml"
    if isinstance(shape, ma.List) and isinstance(shape.inner, Parsed):
        words = isinstance(value, list) and all(_is_word(each) for each in value)
        return "list" if value is None or words else "yaml"
    types = shape.metadata.get("type", "object")
    if not isinstance(shape, Parsed) or types == "object" or isinstance(value, dict | list):
        return "yaml"
    if "boolean" in types:
        return "yaml"
    if "\n" in str(value) or "\r" in str(value):
        return "lines"
    return "number" if "number" in types or types == "integer" else "text"


def _is_word(value: Any) -> bool:
    return isinstance(value, str) and value.isprintable() and "," not in value


def apply_inputs(document: dict[str, Any], form: Mapping[str, str]) -> dict[str, list[str]]:
    """Changes the document by what was typed. Returns, by field, the text that could not be read."""
    errors = {}
    for node in form_of(document).walk():
        typed = form.get(f"f.{node.name}")
        if node.is_input and typed is not None and _plain(typed) != _plain(node.text):
            try:
                _put(document, node.path, _value(node.kind, _plain(typed)))
            except RequestError as refusal:
                errors[node.name] = [str(refusal)]
    return errors


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def _value(kind: str, text: str) -> Any:
    if not text:
        return None
    if kind == "yaml":
        return read_yaml(text.encode())
    if kind == "list":
        return [word for each in text.replace("，", ",").split(",") if (word := each.strip())]
    if kind == "number":
        # Else it stays text: a template, or a slip for the rule's own checks to explain.
        with suppress(ValueError):
            return parse_number(text)
    return True if kind == "flag" else text


def _put(holder: Any, path: Path, value: Any) -> None:
    """None removes a field, and with it a section that this leaves empty. A list keeps its places."""
    key: Any = path[0]
    rest = path[1:]
    if rest:
        inner = holder[key] if isinstance(holder, list) else holder.get(key)
        inner = {} if inner is None else inner
        _put(inner, rest, value)
        value = inner if inner or isinstance(holder, list) else None
    if value is None and isinstance(holder, dict):
        holder.pop(key, None)
    else:
        holder[key] = value


def rearrange(document: dict[str, Any], order: str, new_name: str) -> str:
    """Carries out `add PATH [TYPE]`, `remove PATH` or `raise PATH`, and returns the path to go on at."""
    verb, _, rest = order.partition(" ")
    name, _, kind = rest.partition(" ") if verb == "add" else (rest, "", "")
    for holder in form_of(document).walk():
        if holder.kind not in ("items", "named"):
            continue
        if verb == "add" and holder.name == name:
            return _add(document, holder, kind, new_name)
        for child in (each for each in holder.children if each.name == name):
            if verb == "remove":
                del holder.value[child.key]
                _put(document, holder.path, holder.value or None)
            elif verb == "raise" and isinstance(child.key, int) and child.key:
                holder.value.insert(child.key - 1, holder.value.pop(child.key))
            return holder.name
    return ""


def _add(document: dict[str, Any], holder: Node, kind: str, new_name: str) -> str:
    if holder.kind == "named":
        if not new_name.isidentifier() or new_name in (holder.value or {}):
            raise Invalid({holder.name: "Give it a new name of letters, digits and _, as in min_rows."})
        _put(document, holder.path, {**(holder.value or {}), new_name: {"value": 0}})
        return f"{holder.name}.{new_name}"
    item = {"name": _unused_name(document, kind), "type": kind} if holder.holds_conditions else {}
    _put(document, holder.path, [*(holder.value or ()), item])
    return f"{holder.name}.{len(holder.children)}"


def _unused_name(document: dict[str, Any], kind: str) -> str:
    taken = [node.value for node in form_of(document).walk() if node.in_condition and node.key == "name"]
    schema = CONDITION_SCHEMAS.get(kind)
    stem = (schema.form.default_name if schema else None) or kind
    names = (stem, *(f"{stem}_{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)

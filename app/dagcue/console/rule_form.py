"""Builds the rule form from the rule's schema, and applies what was typed to the rule's document.

Because it follows the schema, the form has every field that a rule can have. The page carries the whole
document beside its inputs, and an input changes the document only if its text was edited. So nothing that the
form cannot show, or that nobody touched, is lost or reformatted.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from marshmallow import Schema
from marshmallow import fields as ma

from dagcue.console.member_lines import member_line, read_member_lines
from dagcue.console.typed_numbers import parse_typed_number
from dagcue.console.yaml_text import as_yaml
from dagcue.core.conditions.base import ConditionForm
from dagcue.core.conditions.registry import CONDITION_SCHEMAS, ConditionField
from dagcue.core.documents.read_yaml import read_yaml
from dagcue.core.errors import Invalid, RequestError
from dagcue.core.fields import Named, Parsed
from dagcue.core.rules.schema import RuleSchema

Path = tuple[str | int, ...]


@dataclass
class Node:
    """One node of the form's tree: an input, or a container of other nodes."""

    path: Path
    # An input is `text`, `lines`, `number`, `flag`, `list`, `members`, `crons` or `yaml`. A container is
    # `fields` (a schema), `items` (a list) or `named` (a mapping).
    kind: str
    # The marshmallow field. Only the root has none.
    shape: ma.Field[Any] | None
    value: Any
    children: list["Node"] = field(default_factory=list)
    # Set on the node of a whole condition, if its type is known.
    condition_form: ConditionForm | None = None

    @property
    def name(self) -> str:
        """The dotted path, which is how validation errors name the field."""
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
        """The value as the input shows it."""
        if self.value is None:
            return ""
        if self.kind == "yaml":
            return as_yaml(self.value).strip()
        if self.kind == "members":
            return "\n".join(map(member_line, self.value))
        if self.kind == "crons" and isinstance(self.value, list):
            return "; ".join(self.value)
        if self.kind == "flag":
            return "true" if self.value else ""
        return ", ".join(self.value) if isinstance(self.value, list) else str(self.value)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


def form_of(document: dict[str, Any]) -> Node:
    """Returns the root of the form for a rule's document, which need not be valid."""
    return _schema_node((), None, RuleSchema(), document)


def _schema_node(path: Path, shape: ma.Field[Any] | None, schema: Schema, value: Any) -> Node:
    # Follow `declared_fields`, because `exclude` makes `fields` lose the order of declaration.
    shapes = {
        schema.fields[name].data_key or name: schema.fields[name]
        for name in schema.declared_fields
        if name in schema.fields
    }
    children = [_field_node((*path, key), each, (value or {}).get(key)) for key, each in shapes.items()]
    return Node(path, "fields", shape, value, children)


def _field_node(path: Path, shape: ma.Field[Any], value: Any) -> Node:
    """Returns a container if the field and its value have the structure for one, and otherwise an input."""
    is_mapping, is_list = isinstance(value, dict | None), isinstance(value, list | None)
    if path == ("for_each", "members") and is_list:
        return Node(path, "members", shape, value)
    if path == ("schedule", "cron") and _fits_cron_list(value):
        return Node(path, "crons", shape, value)
    if isinstance(shape, ConditionField) and isinstance(value, dict):
        kind = str(value.get("type")).strip().lower()
        if schema := CONDITION_SCHEMAS.get(kind):
            return replace(_schema_node(path, shape, schema, value), condition_form=schema.form)
    elif isinstance(shape, ma.Nested) and is_mapping:
        return _schema_node(path, shape, shape.schema, value)
    elif isinstance(shape, Named) and is_mapping:
        named = [_field_node((*path, key), shape.item, each) for key, each in (value or {}).items()]
        return Node(path, "named", shape, value, named)
    elif isinstance(shape, ma.List) and not isinstance(shape.inner, Parsed) and is_list:
        items = [_field_node((*path, at), shape.inner, each) for at, each in enumerate(value or ())]
        return Node(path, "items", shape, value, items)
    return Node(path, _input_kind(shape, value), shape, value)


def _input_kind(shape: ma.Field[Any], value: Any) -> str:
    """Chooses the kind of input. A value that the field's usual input would distort is shown as YAML."""
    if isinstance(shape, ma.Boolean):
        return "flag" if isinstance(value, bool | None) else "yaml"
    types = shape.metadata.get("type", "object")
    takes_one_or_many = isinstance(shape, Parsed) and "array" in types
    if takes_one_or_many and _fits_comma_list(value):
        return "list"
    if takes_one_or_many or (isinstance(shape, ma.List) and isinstance(shape.inner, Parsed)):
        fits = isinstance(value, list) and all(_fits_comma_list(each) for each in value)
        return "list" if value is None or fits else "yaml"
    if not isinstance(shape, Parsed) or "object" in types or isinstance(value, dict | list):
        return "yaml"
    if "boolean" in types:
        return "yaml"
    if "\n" in str(value) or "\r" in str(value):
        return "lines"
    return "number" if "number" in types or types == "integer" else "text"


def _fits_comma_list(value: Any) -> bool:
    return isinstance(value, str) and value.isprintable() and "," not in value


def _fits_cron_list(value: Any) -> bool:
    crons = value if isinstance(value, list) else ["" if value is None else value]
    return all(isinstance(each, str) and each.isprintable() for each in crons)


def apply_form(document: dict[str, Any], form: Mapping[str, str]) -> dict[str, list[str]]:
    """Applies the inputs as `apply_inputs` does, and then the checkbox that makes the rule a gate.

    Only that removes `launch`, so that a DAG which is left blank is an error.
    """
    if not document.get("launch"):
        document.pop("launch", None)
    errors = apply_inputs(document, form)
    if not form.get("gate"):
        document.setdefault("launch", {})
        return errors
    document.pop("launch", None)
    return {name: messages for name, messages in errors.items() if name.partition(".")[0] != "launch"}


def apply_inputs(document: dict[str, Any], form: Mapping[str, str]) -> dict[str, list[str]]:
    """Applies the edited inputs to the document. Returns the errors, by field, for unparsable text."""
    errors = {}
    for node in form_of(document).walk():
        typed = form.get(f"f.{node.name}")
        if node.is_input and typed is not None and _normalise(typed) != _normalise(node.text):
            try:
                _set_path(document, node.path, _parse_input(node, _normalise(typed)))
            except RequestError as error:
                errors[node.name] = [str(error)]
    return errors


def _normalise(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def _parse_input(node: Node, text: str) -> Any:
    kind = node.kind
    if not text:
        return None
    if kind == "members":
        return read_member_lines(text, node.value or [])
    if kind == "crons":
        # Commas are part of a cron, so semicolons come between several.
        crons = [cron for each in text.replace("；", ";").split(";") if (cron := each.strip())]
        return crons[0] if len(crons) == 1 else crons
    if kind == "yaml":
        return read_yaml(text.encode())
    if kind == "list":
        return _parse_list(text)
    if kind == "number":
        # Anything else stays text. It is either a template or a mistake that the rule's validation explains.
        with suppress(ValueError):
            return parse_typed_number(text)
    return True if kind == "flag" else text


def _parse_list(text: str) -> list[str]:
    """Parses items with commas between them. Brackets around them all are read as in YAML."""
    if text.startswith("[") and text.endswith("]"):
        # A glob such as [ab]*.[ch] has brackets at both ends too, and is not valid YAML.
        with suppress(RequestError):
            items = read_yaml(text.encode())
            if isinstance(items, list) and all(isinstance(each, str) for each in items):
                return items
    return [word for each in text.replace("，", ",").split(",") if (word := each.strip())]


def _set_path(container: Any, path: Path, value: Any) -> None:
    """Sets the value at a path, creating sections on the way.

    None removes the field, and also any section that this leaves empty. An item of a list is never removed,
    so that the indexes of the others stay valid.
    """
    key: Any = path[0]
    rest = path[1:]
    if rest:
        inner = container[key] if isinstance(container, list) else container.get(key)
        inner = {} if inner is None else inner
        _set_path(inner, rest, value)
        value = inner if inner or isinstance(container, list) else None
    if value is None and isinstance(container, dict):
        container.pop(key, None)
    else:
        container[key] = value


def rearrange(document: dict[str, Any], command: str, new_name: str) -> str:
    """Carries out a button's command: `add PATH [TYPE]`, `remove PATH` or `raise PATH` (move up).

    Returns the path that should get the focus, or "" if the command matched nothing.
    """
    verb, _, rest = command.partition(" ")
    name, kind = rest, ""
    if verb == "add":
        name, _, kind = rest.partition(" ")
    for container in form_of(document).walk():
        if container.kind not in ("items", "named"):
            continue
        if verb == "add" and container.name == name:
            return _add_item(document, container, kind, new_name)
        child = next((each for each in container.children if each.name == name), None)
        if child is not None:
            if verb == "remove":
                del container.value[child.key]
                _set_path(document, container.path, container.value or None)
            elif verb == "raise" and isinstance(child.key, int) and child.key:
                container.value.insert(child.key - 1, container.value.pop(child.key))
            return container.name
    return ""


def _add_item(document: dict[str, Any], container: Node, kind: str, new_name: str) -> str:
    """Adds an item to a list or a mapping, and returns its path."""
    if container.kind == "named":
        if not new_name.isidentifier() or new_name in (container.value or {}):
            raise Invalid({container.name: "Give it a new name of letters, digits and _, as in min_rows."})
        _set_path(document, container.path, {**(container.value or {}), new_name: {"value": 0}})
        return f"{container.name}.{new_name}"
    item = {"name": _unused_name(document, kind), "type": kind} if container.holds_conditions else {}
    _set_path(document, container.path, [*(container.value or ()), item])
    return f"{container.name}.{len(container.children)}"


def _unused_name(document: dict[str, Any], kind: str) -> str:
    """Returns a name for a new condition of that type, numbered if it is already taken."""
    taken = [node.value for node in form_of(document).walk() if node.in_condition and node.key == "name"]
    schema = CONDITION_SCHEMAS.get(kind)
    stem = (schema.form.default_name if schema else None) or kind
    names = (stem, *(f"{stem}_{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)

"""The marshmallow fields that rules, settings and requests are made of.

Each takes its description first, because that text is the published reference for the field.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from typing import Any, ClassVar, Literal

from marshmallow import Schema, ValidationError, fields, pre_load, validate

from dagcue.core.errors import Invalid, quoted, suggest
from dagcue.core.expressions.evaluate import compile_expression
from dagcue.core.expressions.template import compile_template
from dagcue.core.time.duration import format_duration, parse_duration
from dagcue.core.time.instant import parse_instant

_UNKNOWN = "Unknown field."
# Finding the nearest name is slow enough to matter where a body is nothing but unknown fields.
_MOST_SUGGESTIONS = 10


# Where the console's form gets the values that it offers for a field.
Picker = Literal["teams", "airflows", "sources", "dags", "upstream-dags", "zones", "calendars"]


@dataclass(frozen=True)
class FormHints:
    """How the console's rule form shows a field. Pass one as a field's `form`; none is required."""

    # The default is the field's name, capitalised.
    label: str | None = None
    # Shown as the placeholder of an empty input.
    example: str = ""
    # Whether the input is a text area. By default, only a field that is written as YAML gets one.
    multiline: bool | None = None
    picker: Picker | None = None
    # With the `sources` picker, the type of source to offer.
    source_type: str | None = None


def _metadata(description: str, form: FormHints | None) -> dict[str, Any]:
    # apispec publishes only the keys that JSON Schema knows, so `form` stays out of OpenAPI.
    return {"description": description, "form": form}


class Strict(Schema):
    """Refuses an unknown field and offers the nearest known one. A null is a field left out."""

    error_messages: ClassVar[dict[str, str]] = {"type": "Must be a mapping of fields."}  # type: ignore[misc]

    @pre_load
    def _drop_nulls(self, data: Any, **_: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {
            key: value for key, value in data.items() if value is not None or key not in self.known_keys()
        }

    def known_keys(self) -> list[str]:
        """Returns the names of the fields as a document spells them."""
        return [field.data_key or name for name, field in self.load_fields.items()]

    def handle_error(self, error: ValidationError, data: Any, *, many: bool, **_: Any) -> None:
        if not isinstance(error.messages, dict):
            return
        items = [each for each in error.messages.values() if isinstance(each, dict)] if many else []
        found = (pair for errors in items or [error.messages] for pair in errors.items())
        unknown = ((key, messages) for key, messages in found if messages == [_UNKNOWN])
        for key, messages in islice(unknown, _MOST_SUGGESTIONS):
            messages[0] = f"{_UNKNOWN} {suggest(str(key), self.known_keys())}"


def load(shape: Schema | fields.Field[Any], data: Any) -> Any:
    try:
        return shape.load(data) if isinstance(shape, Schema) else shape.deserialize(data)
    except ValidationError as error:
        raise Invalid(
            error.messages if isinstance(error.messages, dict) else {"_schema": error.messages}
        ) from None


class Parsed(fields.Field[Any]):
    """A value that `parse` turns into its object, or refuses with a ValueError."""

    def __init__(
        self,
        description: str,
        parse: Callable[[Any], Any],
        shape: Mapping[str, Any],
        *,
        form: FormHints | None = None,
        **options: Any,
    ) -> None:
        super().__init__(metadata={**_metadata(description, form), **shape}, **options)
        self._parse = parse

    def _deserialize(self, value: Any, attr: str | None, data: Any, **_: Any) -> Any:
        try:
            return self._parse(value)
        except ValueError as error:
            raise ValidationError(str(error)) from None


def text(
    description: str,
    parse: Callable[[str], Any] = str,
    *,
    longest: int = 250,
    shape: Mapping[str, Any] | None = None,
    numbers: bool = False,
    **options: Any,
) -> Parsed:
    """With `numbers`, a whole number stands for its digits, as YAML reads 20270301 or a batch id."""

    def checked(value: Any) -> Any:
        if numbers and type(value) is int:
            value = str(value)
        if not isinstance(value, str):
            raise ValueError("Must be text. Put it in quotes.")
        if not 0 < len(value) <= longest:
            raise ValueError(f"Must have 1 to {longest:,} characters.")
        return parse(value)

    kind = ["string", "integer"] if numbers else "string"
    full = {"type": kind, "minLength": 1, "maxLength": longest, **(shape or {})}
    return Parsed(description, checked, full, **options)


def matching(description: str, pattern: str, advice: str, **options: Any) -> Parsed:
    def parse(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"{quoted(value)} will not do. Use {advice}.")
        return value

    return text(description, parse, shape={"pattern": f"^{pattern}$"}, **options)


def slug(description: str, **options: Any) -> Parsed:
    advice = "up to 63 lower-case letters, digits and hyphens, as in daily-cleaning"
    return matching(description, "[a-z0-9][a-z0-9-]{0,62}", advice, **options)


def airflow_id(description: str, **options: Any) -> Parsed:
    advice = "the id as Airflow shows it: letters, digits, dots, hyphens and underscores, and no template"
    return matching(description, r"[\w.-]*[\w-][\w.-]*", advice, **options)


def choice(description: str, choices: Iterable[str], **options: Any) -> Parsed:
    known = {str(each): each for each in choices}

    def parse(value: Any) -> Any:
        word = str(value).strip().lower()
        if word not in known:
            raise ValueError(f"{quoted(value)} is not one of: {', '.join(known)}.")
        return known[word]

    return Parsed(description, parse, {"type": "string", "enum": list(known)}, **options)


def flag(description: str, *, form: FormHints | None = None, **options: Any) -> fields.Boolean:
    return fields.Boolean(
        metadata=_metadata(description, form), error_messages={"invalid": "Write true or false."}, **options
    )


def parse_number(value: Any) -> int | float:
    if type(value) in (int, float):
        return value  # type: ignore[no-any-return]
    if isinstance(value, str) and re.fullmatch(r"[+-]?\d{1,30}(\.\d{1,30})?", value.strip()):
        return float(value) if "." in value else int(value)
    raise ValueError(f"{quoted(value)} is not a number. Write digits with no separator or unit: 100000, 0.5.")


def number(description: str, **options: Any) -> Parsed:
    return Parsed(description, parse_number, {"type": "number"}, **options)


def whole(description: str, least: int, most: int, **options: Any) -> Parsed:
    def parse(value: Any) -> int:
        parsed = parse_number(value)
        if not least <= parsed <= most or parsed != int(parsed):
            raise ValueError(f"Must be a whole number from {least:,} to {most:,}.")
        return int(parsed)

    return Parsed(description, parse, {"type": "integer", "minimum": least, "maximum": most}, **options)


def duration(description: str, *, least: timedelta = timedelta(0), **options: Any) -> Parsed:
    """A negative `least` allows negative durations."""

    def parse(value: Any) -> timedelta:
        parsed = parse_duration(str(value), signed=least < timedelta(0))
        if parsed < least:
            raise ValueError(f"Must be at least {format_duration(least)}.")
        return parsed

    return Parsed(description, parse, {"type": "string", "examples": ["90s", "1h30m", "2d"]}, **options)


def instant(description: str, **options: Any) -> Parsed:
    return text(description, parse_instant, shape={"examples": ["2027-03-01T18:00:00Z"]}, **options)


def partition(description: str, **options: Any) -> Parsed:
    return text(description, longest=200, numbers=True, **options)


def expression(description: str, **options: Any) -> Parsed:
    return text(description, compile_expression, longest=10_000, **options)


def template_text(description: str, **options: Any) -> Parsed:
    return text(description, compile_template, longest=2000, **options)


def template_mapping(description: str, **options: Any) -> Parsed:
    def parse(value: Any) -> Any:
        if not isinstance(value, dict):
            raise ValueError("Must be a mapping of names to values.")
        return compile_template(value)

    return Parsed(description, parse, {"type": "object"}, **options)


class Many(fields.List[Any]):
    """A bounded list, loaded as a tuple."""

    def __init__(
        self,
        description: str,
        item: Any,
        *,
        most: int,
        least: int = 0,
        form: FormHints | None = None,
        **options: Any,
    ) -> None:
        super().__init__(
            item,
            metadata=_metadata(description, form),
            validate=validate.Length(least, most, error="Must list {min} to {max} items."),
            error_messages={"invalid": "Must be a list, as in [a, b]."},
            **options,
        )

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> Any:
        if isinstance(value, list):
            # The length first, so that a huge list is refused before it is read.
            self._validate(value)
        return tuple(super()._deserialize(value, attr, data, **options))


class Named(fields.Field[dict[str, Any]]):
    """A bounded mapping from names that the user chooses."""

    def __init__(
        self, description: str, key: fields.Field[Any], item: fields.Field[Any], *, most: int, **options: Any
    ) -> None:
        super().__init__(metadata={"description": description, "type": "object"}, **options)
        self.key, self.item, self.most = key, item, most

    def _deserialize(self, value: Any, attr: str | None, data: Any, **_: Any) -> dict[str, Any]:
        if not isinstance(value, dict) or len(value) > self.most:
            raise ValidationError(f"Must be a mapping with {self.most:,} names at most.")
        loaded: dict[Any, Any] = {}
        errors = {}
        for name, item in value.items():
            try:
                loaded[self.key.deserialize(name)] = self.item.deserialize(item)
            except ValidationError as error:
                errors[name] = error.messages
        if errors:
            raise ValidationError(errors)
        return loaded


def nested(
    description: str, schema: type[Schema], *, form: FormHints | None = None, **options: Any
) -> fields.Nested:
    return fields.Nested(schema, metadata=_metadata(description, form), **options)

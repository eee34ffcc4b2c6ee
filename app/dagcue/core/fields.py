"""The marshmallow fields from which the schemas of rules, settings and requests are built.

Each takes its description as the first argument, because that text is the field's published reference.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import time, timedelta
from itertools import islice
from typing import Any, ClassVar, Literal

from marshmallow import Schema, ValidationError, fields, pre_load, validate

from dagcue.core.errors import Invalid, quoted, suggest
from dagcue.core.expressions.evaluate import compile_expression
from dagcue.core.expressions.template import compile_template
from dagcue.core.member import MAX_ID_LENGTH
from dagcue.core.numbers import Number, is_number, parse_decimal
from dagcue.core.time.duration import format_duration, parse_duration
from dagcue.core.time.instant import parse_instant

_UNKNOWN = "Unknown field."
# Finding the nearest name is slow, so a body that is full of unknown fields gets only this many suggestions.
_MOST_SUGGESTIONS = 10
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?")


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
    source_types: tuple[str, ...] = ()


def _metadata(description: str, form: FormHints | None) -> dict[str, Any]:
    # apispec publishes only the keys that JSON Schema knows, so `form` stays out of OpenAPI.
    return {"description": description, "form": form}


class Strict(Schema):
    """A schema that rejects unknown fields, suggesting the nearest known one, and treats null as absent."""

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
        """Adds a suggestion to the error for each unknown field."""
        if not isinstance(error.messages, dict):
            return
        # With `many`, the errors are nested under the index of each item.
        item_errors = [each for each in error.messages.values() if isinstance(each, dict)] if many else []
        found = (pair for errors in item_errors or [error.messages] for pair in errors.items())
        unknown = ((key, messages) for key, messages in found if messages == [_UNKNOWN])
        for key, messages in islice(unknown, _MOST_SUGGESTIONS):
            messages[0] = f"{_UNKNOWN} {suggest(str(key), self.known_keys())}"


def load(shape: Schema | fields.Field[Any], data: Any) -> Any:
    """Loads data with a schema or a single field. Raises Invalid instead of marshmallow's error."""
    try:
        return shape.load(data) if isinstance(shape, Schema) else shape.deserialize(data)
    except ValidationError as error:
        raise Invalid(
            error.messages if isinstance(error.messages, dict) else {"_schema": error.messages}
        ) from None


class Parsed(fields.Field[Any]):
    """A field whose value is converted by `parse`, which raises ValueError to reject it.

    `shape` holds the JSON Schema keywords that describe the value.
    """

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
    """Returns a field for non-empty text, which is then converted by `parse`.

    With `numbers`, an integer is accepted as its digits, because YAML reads 20270301 or a batch id as a
    number.
    """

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
    """Returns a text field that must match `pattern`. `advice` completes the sentence "Use ..."."""

    def parse(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"{quoted(value)} is not valid. Use {advice}.")
        return value

    return text(description, parse, shape={"pattern": f"^{pattern}$"}, **options)


def slug(description: str, **options: Any) -> Parsed:
    advice = "up to 63 lower-case letters, digits and hyphens, as in daily-cleaning"
    return matching(description, "[a-z0-9][a-z0-9-]{0,62}", advice, **options)


def airflow_id(description: str, **options: Any) -> Parsed:
    advice = "the id as Airflow shows it: letters, digits, dots, hyphens and underscores, and no template"
    return matching(description, r"[\w.-]*[\w-][\w.-]*", advice, **options)


def choice(description: str, choices: Iterable[str], **options: Any) -> Parsed:
    """Returns a field that takes one of the choices, ignoring letter case and surrounding space."""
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


def parse_number(value: Any) -> Number:
    """Returns a number given as a number or as plain digits. Raises ValueError for anything else."""
    if is_number(value):
        return value  # type: ignore[no-any-return]
    if isinstance(value, str) and re.fullmatch(r"[+-]?\d{1,30}(\.\d{1,30})?", value.strip()):
        return parse_decimal(value.strip()) if "." in value else int(value)
    raise ValueError(f"{quoted(value)} is not a number. Write digits with no separator or unit: 100000, 0.5.")


def number(description: str, **options: Any) -> Parsed:
    return Parsed(description, parse_number, {"type": "number"}, **options)


def whole(description: str, least: int, most: int, **options: Any) -> Parsed:
    """Returns a field for a whole number from `least` to `most`, inclusive."""

    def parse(value: Any) -> int:
        parsed = parse_number(value)
        if not least <= parsed <= most or parsed != int(parsed):
            raise ValueError(f"Must be a whole number from {least:,} to {most:,}.")
        return int(parsed)

    return Parsed(description, parse, {"type": "integer", "minimum": least, "maximum": most}, **options)


def duration(description: str, *, least: timedelta = timedelta(0), **options: Any) -> Parsed:
    """Returns a field for a duration such as `1h30m`. A negative `least` allows negative durations."""

    def parse(value: Any) -> timedelta:
        parsed = parse_duration(str(value), signed=least < timedelta(0))
        if parsed < least:
            raise ValueError(f"Must be at least {format_duration(least)}.")
        return parsed

    return Parsed(description, parse, {"type": "string", "examples": ["90s", "1h30m", "2d"]}, **options)


def parse_time_of_day(value: Any) -> time:
    if not (parts := _TIME_OF_DAY.fullmatch(unicodedata.normalize("NFKC", str(value)).strip())):
        raise ValueError(
            f'{quoted(value)} is not a time of day. Write it in quotes, as in "09:00" or "17:30".'
        )
    return time(int(parts[1]), int(parts[2]), int(parts[3] or 0))


def instant(description: str, **options: Any) -> Parsed:
    return text(description, parse_instant, shape={"examples": ["2027-03-01T18:00:00Z"]}, **options)


def partition(description: str, **options: Any) -> Parsed:
    return text(description, longest=200, numbers=True, **options)


def member(description: str, **options: Any) -> Parsed:
    """Returns a field for a member's id."""
    description += " Join the values of several keys with `/`."
    return text(description, longest=MAX_ID_LENGTH, numbers=True, **options)


def member_or_keys(description: str, **options: Any) -> Parsed:
    """Returns a field for a member's id or a mapping of its keys. Only its rule can check either in full."""

    def parse(value: Any) -> Any:
        if type(value) not in (str, int, dict) or value in ("", {}):
            raise ValueError("Write the member's id, as in acme or eu/12, or its keys: {tenant: acme}.")
        return value

    description += " Give its id, with the values of several keys joined by `/`, or a mapping of its keys."
    return Parsed(description, parse, {"type": ["string", "integer", "object"]}, **options)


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
    """A list of limited length, which is loaded as a tuple."""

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
            # Check the length first, so that a huge list is rejected before its items are loaded.
            self._validate(value)
        return tuple(super()._deserialize(value, attr, data, **options))


class Named(fields.Field[dict[str, Any]]):
    """A mapping of limited size, whose keys are names that the user chooses."""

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

"""The `[hooks]` tables of `dagcue.toml`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from marshmallow import ValidationError, post_load, validates_schema

from dagcue.core import fields
from dagcue.core.expressions.evaluate import Expression, compile_expression
from dagcue.core.hooks.any_json import SCOPE
from dagcue.core.hooks.registry import FORMATS

_EXPRESSIONS = ("each", "type", "id", "time", "partition", "success")


@dataclass(frozen=True)
class HookSettings:
    name: str
    format: str
    # There are two during a rotation, with the newest first.
    secrets: tuple[str, ...] = field(repr=False)
    # The expressions of the `json` format, by the name of the setting.
    expressions: Mapping[str, Expression] = field(default_factory=dict)


def _parse_secrets(value: Any) -> tuple[str, ...]:
    """Parses the `secret` setting, which is one secret or a list of two."""
    given = value if isinstance(value, list) else [value]
    if not (1 <= len(given) <= 2 and all(isinstance(each, str) for each in given)):
        raise ValueError("Must be text, or during a rotation a list of two: the new secret, then the old.")
    # A secret that was read from a file ends in a newline, which the sender's copy does not have.
    secrets = tuple(each.strip() for each in given)
    if not all(secrets):
        raise ValueError("Is empty. A hook cannot accept deliveries without a secret.")
    if not all(each.isprintable() for each in secrets):
        raise ValueError("Must be one line of text.")
    return secrets


def _compile(text: str) -> Expression:
    """Compiles an expression, and checks that it reads only the variables that a hook provides."""
    expression = compile_expression(text)
    if unknown := sorted({path[0] for path in expression.paths} - set(SCOPE)):
        raise ValueError(
            f"'{unknown[0]}' is not known here. Write body.{unknown[0]} for a field of the body, "
            f"or \"'{unknown[0]}'\" for fixed text."
        )
    return expression


def expression_field(description: str) -> fields.Parsed:
    return fields.text(description, _compile, longest=10_000)


class HookSchema(fields.Strict):
    """Loads the keyword arguments of `HookSettings`, except for its name."""

    format = fields.choice("The sender's format.", FORMATS, required=True)
    secret = fields.Parsed(
        "What the sender signs with, or sends as its token.",
        _parse_secrets,
        {},
        required=True,
        error_messages={"required": 'A hook needs one, as in secret = "${{HOOK_SECRET}}".'},
    )
    each = expression_field("The list in the body whose items are the events.")
    type = expression_field("An event's type.")
    id = expression_field("An event's id, which must be the same in a redelivery.")
    time = expression_field("When it happened.")
    partition = expression_field("The business date or key that it is about.")
    success = expression_field("Whether it reports a success.")

    @validates_schema
    def _check_against_format(self, data: dict[str, Any], **_: Any) -> None:
        for name in _EXPRESSIONS:
            if name in data and data["format"] != "json":
                raise ValidationError("Only a hook of format json has this setting.", name)
        try:
            for secret in data["secret"]:
                FORMATS[data["format"]].auth.validate_secret(secret)
        except ValueError as error:
            raise ValidationError(str(error), "secret") from None

    @post_load
    def _to_arguments(self, data: dict[str, Any], **_: Any) -> dict[str, Any]:
        expressions = {name: data[name] for name in _EXPRESSIONS if name in data}
        return {"format": data["format"], "secrets": data["secret"], "expressions": expressions}

"""Replaces `${NAME}` in the values of a parsed document."""

import re
from collections.abc import Mapping
from typing import Any

from dagcue.core.documents.read import compact_json
from dagcue.core.errors import Invalid, quoted, suggest

NAME = re.compile(r"[A-Za-z_]\w*")
# ${NAME} is replaced by that variable, and $${NAME} by the literal text ${NAME}.
REFERENCE = re.compile(rf"\$(\$?)\{{({NAME.pattern})\}}")
_ANY_REFERENCE = re.compile(r"\$(\$?)\{([^}]*)\}?")
# The most that the variables may add to one document.
MAX_ADDED_CHARACTERS = 1024 * 1024


def fill_in(document: Any, variables: Mapping[str, Any]) -> Any:
    """Returns the document with its variables replaced, or raises Invalid with the path of each bad use.

    A value that is only a reference takes the variable's type. What a variable holds is never parsed, or
    searched for further references.
    """
    filler = _Filler(variables)
    filled = filler.fill(document, "")
    if filler.errors:
        raise Invalid(filler.errors)
    return filled


class _Filler:
    def __init__(self, variables: Mapping[str, Any]) -> None:
        self._variables, self._room = variables, MAX_ADDED_CHARACTERS
        self.errors: dict[str, str] = {}

    def fill(self, value: Any, path: str) -> Any:
        prefix = f"{path}." if path else ""
        if isinstance(value, dict):
            return {key: self.fill(item, f"{prefix}{key}") for key, item in value.items()}
        if isinstance(value, list):
            return [self.fill(item, f"{prefix}{index}") for index, item in enumerate(value)]
        if not isinstance(value, str) or self._room < 0:
            return value
        try:
            whole = _ANY_REFERENCE.fullmatch(value)
            return self._value(whole) if whole else _ANY_REFERENCE.sub(self._text, value)
        except ValueError as error:
            self.errors[path] = str(error)
            return value

    def _value(self, reference: re.Match[str]) -> Any:
        escape, name = reference.groups()
        if escape:
            return reference[0][1:]
        if not REFERENCE.fullmatch(reference[0]):
            raise ValueError(
                f"{quoted(reference[0])} is no variable. Write ${{NAME}}, or $${{ for a literal ${{."
            )
        if name not in self._variables:
            same = [each for each in self._variables if each.lower() == name.lower()]
            raise ValueError(f"The variable {name} is not defined. {suggest(name, same or self._variables)}")
        if self._variables[name] is None:
            raise ValueError(f"The variable {name} has no value.")
        self._room -= len(compact_json(self._variables[name]))
        if self._room < 0:
            raise ValueError(f"Variables may add {MAX_ADDED_CHARACTERS:,} characters to a document at most.")
        return self._variables[name]

    def _text(self, reference: re.Match[str]) -> str:
        value = self._value(reference)
        if not isinstance(value, str):
            # YAML reads 1.10 as 1.1 and 007 as 7, which would silently change a version or an account.
            raise ValueError(f"{reference[0]} is part of a text here, so put its value in quotes.")
        return value

"""Reads a file of variables."""

from pathlib import Path
from typing import Any

from dagcue.core.documents.variables import NAME
from dagcue.core.errors import Malformed, quoted
from dagcue.rule_files.parse import read_documents


def read_variables(file: Path) -> dict[str, Any]:
    """Returns the file's values by name. Raises OSError, or a RequestError for a file that is malformed."""
    variables: dict[str, Any] = {}
    for document, lines in read_documents(file):
        if not isinstance(document, dict):
            raise Malformed("write each variable as `NAME: value`.", lines[""])
        for name in document:
            if not NAME.fullmatch(name):
                message = f"{quoted(name)} cannot name a variable. Use letters, digits and underscores."
                raise Malformed(message, lines.get(name))
            if document[name] is None:
                # As a null, it would remove the field that it stands in, such as a threshold.
                raise Malformed(f'{name} has no value. Write "" for empty text.', lines.get(name))
        variables |= document
    return variables

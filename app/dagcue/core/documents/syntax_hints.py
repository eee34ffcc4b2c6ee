"""Names the common causes of JSON, YAML and TOML syntax errors. A parser reports only the symptom."""

import re

_ODD_SPACE = "there is a no-break or wide space, as in text copied from a web page. Type a plain space."
_FENCE = "``` belongs to the page that this was copied from. Remove those lines."
_WIDE = "there is a full-width colon or comma. Type a plain one."

# Hints by pattern. Each pattern is matched at the position where the parser stopped.
_IN_JSON = {
    "```": _FENCE,
    "[\xa0\u3000]": _ODD_SPACE,
    "[\uff1a\uff0c]": _WIDE,
    "['\u2018\u201c]": 'text takes straight double quotes, as in "etl"',
    "//|/\\*|#": "JSON has no comments. Remove this one",
}
# Each pattern is matched at the start of a line.
_IN_YAML = {
    "```": _FENCE,
    "[ -]*([\\w-]+:)?[\xa0\u3000]": _ODD_SPACE,
    "[ -]*[\\w-]+\uff1a": _WIDE,
}
# Each pattern is matched against the line where the parser stopped.
_IN_TOML = {
    "```": _FENCE,
    ".*[\xa0\u3000]": _ODD_SPACE,
    ".*[\u2018\u201c]": 'text takes straight quotes, as in "etl"',
    ".*\r.": "its lines end in a lone carriage return. Save it with LF or CRLF",
}


def toml_hint(text: str, message: str) -> str | None:
    """Returns a hint for a TOML error, if any. The line comes from `message`, as tomllib has no other."""
    line = re.search(r"at line (\d+)", message)
    return _first_hint(_IN_TOML, text.split("\n")[int(line[1]) - 1][:500]) if line else None


def json_hint(text: str, at: int) -> str | None:
    """Returns a hint for a JSON error at the character index `at`, if any."""
    if text[at : at + 1] in ("]", "}") and text[:at].rstrip().endswith(","):
        return "the last item has a comma after it. Remove it"
    return _first_hint(_IN_JSON, text[at : at + 3])


def yaml_hint(text: str, line: int) -> tuple[str, int] | None:
    """Returns a hint for a YAML error, if any, with the line that it is about. Lines count from 0.

    The line before `line` is searched too, because the parser often stops one line late.
    """
    first = max(line - 1, 0)
    for number, each in enumerate(text.split("\n")[first : line + 1], first):
        if hint := _first_hint(_IN_YAML, each[:200]):
            return hint, number
    return None


def key_hint(key: str) -> str | None:
    """Returns a hint if a YAML key has a no-break or wide space at its start or after a colon.

    YAML does not take such a space for indentation, so the key would silently move to another level and
    include the space.
    """
    return _ODD_SPACE if re.search("(^|:)[\xa0\u3000]", key) else None


def _first_hint(hints: dict[str, str], text: str) -> str | None:
    return next((hint for pattern, hint in hints.items() if re.match(pattern, text)), None)

"""Names the usual causes of JSON, YAML or TOML that will not parse; a parser names only the symptom."""

import re

_ODD_SPACE = "a no-break or wide space stands for a plain one, as in text copied from a web page. Retype it."
_FENCE = "``` belongs to the page that this was copied from. Remove those lines."
_WIDE = "a full-width colon or comma stands for a plain one. Retype it."

# Each is matched where the parser stopped.
_IN_JSON = {
    "```": _FENCE,
    "[\xa0\u3000]": _ODD_SPACE,
    "[\uff1a\uff0c]": _WIDE,
    "['\u2018\u201c]": 'text takes straight double quotes, as in "etl"',
    "//|/\\*|#": "JSON has no comments. Remove this one",
}
# Each is matched at the start of a line.
_IN_YAML = {
    "```": _FENCE,
    "[ -]*([\\w-]+:)?[\xa0\u3000]": _ODD_SPACE,
    "[ -]*[\\w-]+\uff1a": _WIDE,
}
# Each is looked for in the line where the parser stopped.
_IN_TOML = {
    "```": _FENCE,
    ".*[\xa0\u3000]": _ODD_SPACE,
    ".*[\u2018\u201c]": 'text takes straight quotes, as in "etl"',
    ".*\r.": "its lines end in a lone carriage return. Save it with LF or CRLF",
}


def toml_hint(text: str, message: str) -> str | None:
    """tomllib gives the line only in its message."""
    line = re.search(r"at line (\d+)", message)
    return _matching(_IN_TOML, text.split("\n")[int(line[1]) - 1][:500]) if line else None


def json_hint(text: str, at: int) -> str | None:
    if text[at : at + 1] in ("]", "}") and text[:at].rstrip().endswith(","):
        return "the last item has a comma after it. Remove it"
    return _matching(_IN_JSON, text[at : at + 3])


def yaml_hint(text: str, line: int) -> tuple[str, int] | None:
    """And its line, from 0. The parser often stops a line late."""
    first = max(line - 1, 0)
    for number, each in enumerate(text.split("\n")[first : line + 1], first):
        if slip := _matching(_IN_YAML, each[:200]):
            return slip, number
    return None


def key_hint(key: str) -> str | None:
    """Such a space does not indent, so it would move the key to another level and become part of it."""
    return _ODD_SPACE if re.search("(^|:)[\xa0\u3000]", key) else None


def _matching(slips: dict[str, str], text: str) -> str | None:
    return next((slip for pattern, slip in slips.items() if re.match(pattern, text)), None)

"""YAML that every reader takes for the same value, whether it follows version 1.1 or 1.2."""

import json
import re
import sys
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import SafeRepresenter

from dagcue.core.documents.read import compact

# To one reader or another, 17:00 is a number, 2027-03-01 a date and NO false. So only words go unquoted.
_WORDS = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null|e[-+]?\d+)$)[^\W\d_].*", re.IGNORECASE)


class _Representer(SafeRepresenter):
    def represent_str(self, data: str) -> ScalarNode:
        if data.isprintable():
            style = None if _WORDS.fullmatch(data) else "'"
        else:
            # A block, as queries are written, unless its spaces or control characters need escapes.
            style = "|" if data[0].isalpha() and data.replace("\n", "").isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def represent_float(self, data: float) -> ScalarNode:
        # Version 1.1 takes 1e+20 for text.
        digits = repr(data) if "." in repr(data) else repr(data).replace("e", ".0e")
        return self.represent_scalar("tag:yaml.org,2002:float", digits)


_Representer.add_representer(str, _Representer.represent_str)
_Representer.add_representer(float, _Representer.represent_float)


def write_yaml(value: Any) -> str:
    yaml, text = YAML(typ="safe", pure=True), StringIO()
    yaml.Representer = _Representer
    yaml.default_flow_style, yaml.width = False, sys.maxsize
    yaml.representer.sort_base_mapping_type_on_output = False
    # By way of JSON, which leaves only plain types and no shared object to make an alias of.
    yaml.dump(json.loads(compact(value)), text)
    return text.getvalue()


def ordered_as(value: Any, model: Any) -> Any:
    """With its keys in the model's order, as a key that has only moved is no change."""
    if isinstance(value, list) and isinstance(model, list):
        return [*map(ordered_as, value, model), *value[len(model) :]]
    if isinstance(value, dict) and isinstance(model, dict):
        return {key: ordered_as(value[key], model.get(key)) for key in model | value if key in value}
    return value

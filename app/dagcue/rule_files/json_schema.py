"""The JSON Schema of a rule file, for editors."""

import json
from typing import Any

from dagcue.core.event_schema import NewEventSchema
from dagcue.core.rule_tests.schema import RuleTestSchema
from dagcue.core.rules.calendar_schema import CalendarFileSchema
from dagcue.core.rules.json_schema import new_spec
from dagcue.core.rules.schema import READ_ONLY


def file_schema() -> dict[str, Any]:
    """Returns a self-contained JSON Schema for a rule, a test, a calendar or a list of those."""
    spec = new_spec("dagcue", "1")
    for name, schema in {
        "NewEvent": NewEventSchema,
        "Calendar": CalendarFileSchema,
        "Test": RuleTestSchema,
    }.items():
        spec.components.schema(name, schema=schema)
    components = spec.to_dict()["components"]["schemas"]
    defs = json.loads(json.dumps(components).replace("#/components/schemas/", "#/$defs/"))
    types = defs["Condition"].pop("discriminator")["mapping"]
    # With oneOf, an editor would report one misspelt field with the errors of every condition type.
    del defs["Condition"]["oneOf"]
    defs["Condition"] |= {
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"description": "What is observed.", "enum": list(types)}},
        "allOf": [
            {"if": {"required": ["type"], "properties": {"type": {"const": kind}}}, "then": {"$ref": path}}
            for kind, path in types.items()
        ],
    }
    ignored = {"description": "Added by the API, and ignored in a file.", "readOnly": True}
    defs["Rule"]["properties"] |= dict.fromkeys(READ_ONLY, ignored)
    defs["Step"] |= {"minProperties": 1, "maxProperties": 1}
    defs["Document"] = {
        "if": {"type": "object", "required": ["test"]},
        "then": {"$ref": "#/$defs/Test"},
        "else": {
            "if": {"type": "object", "required": ["calendar"], "not": {"required": ["name"]}},
            "then": {"$ref": "#/$defs/Calendar"},
            "else": {"$ref": "#/$defs/Rule"},
        },
    }
    document = {"$ref": "#/$defs/Document"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "dagcue rules",
        "if": {"type": "array"},
        "then": {"items": document},
        "else": document,
        "$defs": defs,
    }

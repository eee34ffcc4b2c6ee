"""Generates JSON Schema from the marshmallow schemas, for the OpenAPI document and for editors."""

from typing import Any

from apispec import APISpec
from apispec.ext.marshmallow import MarshmallowPlugin
from apispec.ext.marshmallow.openapi import OpenAPIConverter
from marshmallow import Schema
from marshmallow.fields import Field

from dagcue.core.conditions.registry import CONDITION_SCHEMAS, ConditionField
from dagcue.core.fields import Named
from dagcue.core.rules.schema import RuleSchema

_CONDITIONS = "dagcue.core.conditions."


def schema_name(schema: Any) -> str:
    """Returns a schema's component name. That of a condition type ends in `Condition`."""
    kind = type(schema) if isinstance(schema, Schema) else schema
    name: str = kind.__name__.removesuffix("Schema")
    return f"{name}Condition" if kind.__module__.startswith(_CONDITIONS) and hasattr(kind, "builds") else name


def _custom_field_schema(self: OpenAPIConverter, field: Field[Any], **_: Any) -> dict[str, Any]:
    """Returns the extra JSON Schema keywords for dagcue's own field types."""
    if isinstance(field, ConditionField):
        return {"$ref": "#/components/schemas/Condition"}
    if isinstance(field, Named):
        return {"additionalProperties": self.field2property(field.item), "maxProperties": field.most}
    return {key: field.metadata[key] for key in ("examples", "anyOf") if key in field.metadata}


def new_spec(title: str, version: str, **options: Any) -> APISpec:
    """Creates an OpenAPI 3.1 document with the schemas of a rule and of each type of condition."""
    plugin = MarshmallowPlugin(schema_name)
    spec = APISpec(title, version, "3.1.0", [plugin], **options)
    assert plugin.converter is not None
    plugin.converter.add_attribute_function(_custom_field_schema)  # type: ignore[no-untyped-call]
    types = {}
    for kind, schema in CONDITION_SCHEMAS.items():
        spec.components.schema(schema_name(schema), schema=schema)
        types[kind] = f"#/components/schemas/{schema_name(schema)}"
    condition = {
        "description": "One thing observed and tested.",
        "oneOf": [{"$ref": path} for path in types.values()],
        "discriminator": {"propertyName": "type", "mapping": types},
    }
    spec.components.schema("Condition", condition)
    spec.components.schema("Rule", schema=RuleSchema)
    return spec

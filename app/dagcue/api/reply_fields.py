"""The pieces that replies and queries are made of."""

from datetime import datetime
from functools import cache
from typing import Any

from marshmallow import Schema
from marshmallow import fields as ma

from dagcue.core import fields
from dagcue.core.time.instant import format_instant

MAX_PAGE = 1000
MAX_ID = 2**63 - 1


class _Instant(ma.Field[datetime]):
    def _serialize(self, value: datetime | None, attr: str | None, obj: Any, **_: Any) -> str | None:
        return format_instant(value) if value else None


def _shown(kind: Any, description: str, shape: dict[str, Any], null: bool, **options: Any) -> Any:
    return kind(metadata={"description": description, **shape}, allow_none=null, required=True, **options)


def string(description: str, *, null: bool = False, of: Any = None, **options: Any) -> Any:
    """`of` is the values that it can have."""
    return _shown(
        ma.String, description, {"enum": [*map(str, of), *[None] * null]} if of else {}, null, **options
    )


def integer(description: str, *, null: bool = False, **options: Any) -> Any:
    return _shown(ma.Integer, description, {}, null, **options)


def boolean(description: str, **options: Any) -> Any:
    return _shown(ma.Boolean, description, {}, False, **options)


def instant(description: str, *, null: bool = False, **options: Any) -> Any:
    return _shown(_Instant, description, {"type": "string", "format": "date-time"}, null, **options)


def anything(description: str, **options: Any) -> Any:
    return _shown(ma.Raw, description, {}, True, **options)


def strings(description: str, **options: Any) -> Any:
    return _shown(ma.List, description, {}, False, cls_or_instance=ma.String(), **options)


def one(description: str, schema: Any, *, null: bool = False, **options: Any) -> Any:
    return _shown(ma.Nested, description, {}, null, nested=schema, **options)


def several(description: str, schema: Any, **options: Any) -> Any:
    return _shown(ma.List, description, {}, False, cls_or_instance=ma.Nested(schema), **options)


@cache
def page_of(item: type[Schema]) -> Schema:
    page = {
        "items": several("Newest first.", item),
        "next": string("The `cursor` of the next page; null on the last.", null=True),
    }
    return Schema.from_dict(page, name=f"{item.__name__.removesuffix('Schema')}PageSchema")()


class PageQuery(fields.Strict):
    limit = fields.whole("How many items. Default 50.", 1, MAX_PAGE)
    cursor = fields.whole("The `next` of the page before.", 0, MAX_ID)

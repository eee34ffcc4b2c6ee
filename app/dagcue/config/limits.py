"""The `[limits]` table of dagcue.toml. Each process counts its requests separately."""

from dataclasses import dataclass
from typing import Any

from marshmallow import post_load

from dagcue.core import fields


@dataclass(frozen=True)
class Limits:
    requests_per_second: int = 5000
    failed_sign_ins_per_minute: int = 60
    proxies: int = 0


class LimitsSchema(fields.Strict):
    requests_per_second = fields.whole("For each token and each hook.", 1, 10_000_000)
    failed_sign_ins_per_minute = fields.whole("From each address.", 1, 10_000_000)
    proxies = fields.whole("How many proxies in front of dagcue add to X-Forwarded-For.", 0, 10)

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Limits:
        return Limits(**data)

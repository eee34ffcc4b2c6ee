"""The `[console]` table of dagcue.toml, which says how people sign in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from marshmallow import ValidationError, post_load

from dagcue.config.fields import secret, web_address
from dagcue.core import fields
from dagcue.core.access import Role

# The roles that a person can have. Only a token can be a sender.
PEOPLE = (Role.VIEWER, Role.ANALYST, Role.EDITOR, Role.ADMIN)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Membership:
    """The role and teams that members of one of the identity provider's groups get."""

    role: Role
    # Empty for an admin. It may also be empty if there is only one team.
    teams: tuple[str, ...] = ()


@dataclass(frozen=True)
class OidcSettings:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    groups: Mapping[str, Membership]
    label: str = "single sign-on"
    scopes: tuple[str, ...] = ("email", "profile")
    name_claim: str = "email"
    groups_claim: str = "groups"


@dataclass(frozen=True)
class ConsoleSettings:
    session: timedelta = timedelta(hours=12)
    oidc: OidcSettings | None = None


def _parse_issuer(url: str) -> str:
    parts = urlsplit(web_address(url))
    if parts.scheme != "https" and parts.hostname not in _LOOPBACK:
        raise ValueError("Must begin with https://, as the client's secret is sent there.")
    return url


class MembershipSchema(fields.Strict):
    role = fields.choice("What the group's members may do.", PEOPLE, required=True)
    teams = fields.Many("In which teams. Required where there are several.", fields.text("A team."), most=100)

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> Membership:
        if data["role"] is Role.ADMIN and data.get("teams"):
            raise ValidationError("An admin belongs to every team. Leave teams out.", "teams")
        return Membership(**data)


class OidcSchema(fields.Strict):
    issuer = fields.text("The provider's issuer URL.", _parse_issuer, longest=2000, required=True)
    client_id = fields.text("dagcue's id at the provider.", required=True)
    client_secret = secret("With `client_id`.", required=True)
    groups = fields.Named(
        "The provider's groups, and what each may do.",
        fields.text("A group."),
        fields.nested("A role and its teams.", MembershipSchema),
        most=1000,
        required=True,
    )
    label = fields.text("The provider's name on the sign-in button.")
    scopes = fields.Many("Asked for beside `openid`.", fields.text("A scope."), most=20)
    name_claim = fields.text("The claim that names a person. Default `email`.")
    groups_claim = fields.text("The claim that lists a person's groups. Default `groups`.")

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> OidcSettings:
        return OidcSettings(**data)


class ConsoleSchema(fields.Strict):
    session = fields.duration("How long a sign-in lasts. Default `12h`.", least=timedelta(minutes=1))
    oidc = fields.nested("Sign-in by OpenID Connect.", OidcSchema)

    @post_load
    def _build(self, data: dict[str, Any], **_: Any) -> ConsoleSettings:
        return ConsoleSettings(**data)


def group_errors(console: ConsoleSettings, teams: Mapping[str, object]) -> dict[str, str]:
    """Returns a message, by setting, for each OIDC group that lacks teams or names an unknown one."""
    errors = {}
    groups = console.oidc.groups if console.oidc else {}
    for name, group in groups.items():
        lacks_teams = not group.teams and group.role is not Role.ADMIN and len(teams) > 1
        if lacks_teams or set(group.teams) - set(teams):
            errors[f"console.oidc.groups.{name}.teams"] = f"List one or more of: {', '.join(teams)}."
    return errors

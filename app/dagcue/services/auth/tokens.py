"""Creates, revokes and authenticates API tokens."""

import hashlib
import hmac
import secrets
from datetime import datetime
from functools import partial
from itertools import chain, count
from typing import Any

from dagcue.core.access import Actor, Role
from dagcue.core.errors import Conflict, Invalid, NotFound, Unauthenticated, quoted, suggest
from dagcue.core.listing import Page, Paging
from dagcue.core.time.instant import format_instant
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import audit, tokens
from dagcue.store.database import Transaction
from dagcue.store.tokens import Token

# The holder of the admin token that the operator configured.
ADMIN = Actor("admin", Role.ADMIN)
# The author of what dagcue does on its own behalf.
_SYSTEM = Actor("dagcue", Role.ADMIN)


def hash_secret(secret: str) -> str:
    # A token is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def authenticate(rt: Runtime, secret: str) -> Actor:
    """Returns the actor that a token stands for. Raises `Unauthenticated` if it is unknown or expired."""
    hashed, admin_token = hash_secret(secret), rt.settings.admin_token
    if admin_token and hmac.compare_digest(hashed, hash_secret(admin_token)):
        return ADMIN
    # A request joins only a look-up that has not begun, so it sees every revocation that came before it.
    token = rt.token_reads.submit(hashed, partial(_look_up_together, rt))
    if token is None:
        raise Unauthenticated("The token is not known. It may have been revoked.")
    if token.expires_at and token.expires_at <= rt.db.now():
        raise Unauthenticated(f"The token expired at {format_instant(token.expires_at)}.")
    return Actor(token.name, token.role, token.teams, token.events)


def _look_up_together(rt: Runtime, hashes: list[str]) -> list[Token | None]:
    """Looks up the tokens of several requests in one statement."""
    with rt.db.read() as tx:
        found = tokens.by_hashes(tx, set(hashes))
    return [found.get(hashed) for hashed in hashes]


def create_token(
    rt: Runtime,
    actor: Actor,
    name: str,
    role: Role,
    teams: tuple[str, ...] = (),
    events: tuple[str, ...] = (),
    expires_at: datetime | None = None,
) -> tuple[Token, str]:
    """Creates a token and returns it with its secret. Only the secret's hash is stored."""
    teams = _resolve_teams(rt, role, teams)
    if role is Role.SENDER and not events:
        raise Invalid({"events": "Say which event types this sender may post, as in [orders.*]."})
    if events and role is Role.ADMIN:
        raise Invalid({"events": "An admin may post every type. Leave events out, or choose a lower role."})
    if name == _SYSTEM.name or (name == ADMIN.name and rt.settings.admin_token):
        raise Conflict(f"The name '{name}' is reserved. Choose another.")
    with rt.db.write() as tx:
        if expires_at and expires_at <= tx.now:
            raise Invalid({"expires_at": "Must be in the future."})
        token = Token(name, role, teams, events, expires_at, actor.name, tx.now)
        if (secret := _issue(tx, actor, token)) is None:
            raise Conflict(f"There is a token named {quoted(name)}. Revoke it first, or choose another name.")
    return token, secret


def _resolve_teams(rt: Runtime, role: Role, teams: tuple[str, ...]) -> tuple[str, ...]:
    """Validates a new token's teams and returns them. If there is only one team, it is the default."""
    known = rt.catalog.teams
    for team in teams:
        if team not in known:
            raise Invalid({"teams": f"There is no team {quoted(team)}. {suggest(team, known)}"})
    if role is Role.ADMIN and teams:
        raise Invalid(
            {"teams": "An admin belongs to every team. Leave teams out, or choose the editor role."}
        )
    if teams or role in (Role.ADMIN, Role.SENDER):
        return teams
    if len(known) > 1:
        raise Invalid({"teams": f"Say which teams it belongs to: {', '.join(known)}."})
    return tuple(known)


def _issue(tx: Transaction, actor: Actor, token: Token) -> str | None:
    """Stores and audits the token, and returns its new secret. Returns None if the name is taken."""
    secret = f"dagcue_{secrets.token_urlsafe(32)}"
    if not tokens.add(tx, token, hash_secret(secret)):
        return None
    audit.record(tx, actor, "token.created", token.name, after=_audit_fields(token))
    return secret


def first_admin_token(rt: Runtime) -> str | None:
    """Creates an admin token if there is no other way to be an admin, and returns its secret to show once."""
    if rt.settings.admin_token:
        return None
    with rt.db.write() as tx:
        names = chain([ADMIN.name], (f"{ADMIN.name}-{number}" for number in count(2)))
        # Check again before each name: another replica that is starting may have just taken the last one.
        while not tokens.admin_names(tx, 1):
            token = Token(next(names), Role.ADMIN, (), (), None, _SYSTEM.name, tx.now)
            if secret := _issue(tx, _SYSTEM, token):
                return secret
    return None


def last_admin_token(rt: Runtime) -> str | None:
    """Returns the name of the only admin token that works, if there is just one and none is configured."""
    with rt.db.read() as tx:
        return _last_admin(rt, tx)


def _last_admin(rt: Runtime, tx: Transaction) -> str | None:
    names = [] if rt.settings.admin_token else tokens.admin_names(tx, 2)
    return names[0] if len(names) == 1 else None


def revoke_token(rt: Runtime, actor: Actor, name: str, *, keep_last_admin: bool = False) -> None:
    """Revokes a token. With `keep_last_admin`, it raises `Conflict` for the last admin token instead."""
    with rt.db.write() as tx:
        if keep_last_admin and name == _last_admin(rt, tx):
            raise Conflict(
                f"{quoted(name)} is the last admin token, so it was not revoked. "
                "Make another first, or confirm that you mean to revoke the last."
            )
        if (token := tokens.remove(tx, name)) is None:
            raise NotFound(f"There is no token named {quoted(name)}.")
        audit.record(tx, actor, "token.revoked", name, before=_audit_fields(token))


def list_tokens(rt: Runtime, paging: Paging) -> Page[Token]:
    with rt.db.read() as tx:
        return tokens.listing(tx, paging)


def _audit_fields(token: Token) -> dict[str, Any]:
    expires_at = token.expires_at and format_instant(token.expires_at)
    return {"role": token.role, "teams": token.teams, "events": token.events, "expires_at": expires_at}

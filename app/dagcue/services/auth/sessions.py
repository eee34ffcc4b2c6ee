"""Signing people in to the console, and recognising them afterwards.

A session holds no rights of its own. They are worked out on every request from its token, or from its groups
and the operator's file, so that whatever takes them away does so at once and on every replica.
"""

import hashlib
import hmac
import secrets
from collections.abc import Iterable
from dataclasses import dataclass

from dagcue.config.console import PEOPLE
from dagcue.core.access import Actor, Role
from dagcue.core.errors import Forbidden, quoted
from dagcue.services.auth.tokens import ADMIN, authenticate
from dagcue.services.runtime.runtime import Runtime
from dagcue.store import sessions, tokens
from dagcue.store.database import Transaction
from dagcue.store.sessions import Session


@dataclass(frozen=True)
class Person:
    actor: Actor
    # What else their groups let them be: a lower role in more teams.
    others: tuple[Actor, ...] = ()


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def keyed(secret: str, text: str) -> str:
    """Only the holder of the cookie can make this, so the database is no help in guessing `text`."""
    return hmac.new(secret.encode(errors="replace"), text.encode(errors="replace"), "sha256").hexdigest()


def sign_in_with_token(rt: Runtime, token: str) -> str:
    """Returns the session's secret, for the cookie."""
    actor, secret = authenticate(rt, token), secrets.token_urlsafe(32)
    if not actor.can(Role.VIEWER):
        raise Forbidden("This token can only send events. Ask an admin for one with the viewer role or more.")
    if actor is ADMIN:
        return _begin(rt, secret, actor.name, "admin", keyed(secret, token))
    return _begin(rt, secret, actor.name, "token", _hashed(token))


def sign_in_with_groups(rt: Runtime, issuer: str, name: str, groups: Iterable[str]) -> str:
    """For someone whom the provider has vouched for."""
    known = sorted(set(groups) & set(oidc.groups if (oidc := rt.settings.console.oidc) else ()))
    if not _standings(rt, name, known):
        raise Forbidden(
            f"{quoted(name)} is in no group that may use dagcue. "
            "An operator can add one under [console.oidc.groups]."
        )
    return _begin(rt, secrets.token_urlsafe(32), name, "oidc", issuer, known)


def _begin(rt: Runtime, secret: str, name: str, kind: str, proof: str, groups: Iterable[str] = ()) -> str:
    with rt.db.write() as tx:
        sessions.remove_expired(tx)
        expires_at = tx.now + rt.settings.console.session
        sessions.add(tx, Session(_hashed(secret), name, kind, proof, list(groups), None, expires_at))
    return secret


def recognise(rt: Runtime, secret: str) -> Person | None:
    with rt.db.read() as tx:
        session = sessions.current(tx, _hashed(secret))
        if session is None:
            return None
        if session.kind == "token":
            return _holder(tx, session.proof)
    if session.kind == "admin":
        own = rt.settings.admin_token
        return Person(ADMIN) if own and hmac.compare_digest(session.proof, keyed(secret, own)) else None
    oidc = rt.settings.console.oidc
    standings = _standings(rt, session.name, session.groups) if oidc and oidc.issuer == session.proof else []
    if not standings:
        return None
    actor = next((each for each in standings if each.role == session.role), standings[0])
    return Person(actor, tuple(each for each in standings if each is not actor))


def _holder(tx: Transaction, hashed: str) -> Person | None:
    token = tokens.by_hash(tx, hashed)
    if token is None or (token.expires_at and token.expires_at <= tx.now):
        return None
    return Person(Actor(token.name, token.role, token.teams, token.events))


def _standings(rt: Runtime, name: str, groups: Iterable[str]) -> list[Actor]:
    """Highest role first. Being an editor in one team must not make a viewer of another an editor there."""
    mapped = oidc.groups if (oidc := rt.settings.console.oidc) else {}
    held, known = [mapped[each] for each in groups if each in mapped], rt.catalog.teams
    if any(each.role is Role.ADMIN for each in held):
        return [Actor(name, Role.ADMIN)]
    only = tuple(known) if len(known) == 1 else ()
    standings: list[Actor] = []
    teams: set[str] = set()
    for role in reversed(PEOPLE):
        granted = {team for each in held if each.role is role for team in each.teams or only if team in known}
        if granted - teams:
            teams |= granted
            standings.append(Actor(name, role, tuple(sorted(teams))))
    return standings


def act_as(rt: Runtime, secret: str, role: str) -> None:
    person = recognise(rt, secret)
    if person is None or role not in [each.role for each in (person.actor, *person.others)]:
        raise Forbidden(f"Your groups do not give you the role {quoted(role)}.")
    with rt.db.write() as tx:
        sessions.set_role(tx, _hashed(secret), role)


def sign_out(rt: Runtime, secret: str) -> None:
    with rt.db.write() as tx:
        sessions.remove(tx, _hashed(secret))

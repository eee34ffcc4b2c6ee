"""The page of a queue's dead letters. The queue itself is on the Connections page."""

from flask import Response

from dagcue.console.routes import Routes, Visit, input_number, input_text, link, paging, redirect, render
from dagcue.core.access import Role
from dagcue.core.text import pluralise
from dagcue.services.queues import dead_letters

routes = Routes()


@routes.add("GET /queues/<name>/dead-letters", Role.VIEWER)
def dead_letters_page(visit: Visit, name: str) -> Response:
    page = dead_letters.list_dead_letters(visit.rt, visit.actor, name, paging())
    return render("dead_letters", name=name, page=page)


@routes.add("POST /queues/<name>/dead-letters/replay", Role.EDITOR)
def replay_dead_letters(visit: Visit, name: str) -> Response:
    result = dead_letters.replay(visit.rt, visit.actor, name, _chosen())
    notice = f"Replayed {pluralise(result.replayed, 'dead letter')}."
    if result.failed:
        notice += f" {result.failed:,} still cannot be read."
    return redirect(link("dead_letters_page", name=name), notice)


@routes.add("POST /queues/<name>/dead-letters/discard", Role.ADMIN)
def discard_dead_letters(visit: Visit, name: str) -> Response:
    count = dead_letters.discard(visit.rt, visit.actor, name, _chosen())
    return redirect(link("dead_letters_page", name=name), f"Discarded {pluralise(count, 'dead letter')}.")


def _chosen() -> list[int] | None:
    """Returns the one dead letter that the form names, or None for all of them."""
    return [input_number("id")] if input_text("id") else None

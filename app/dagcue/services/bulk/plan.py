"""Selects the decisions of a bulk request, follows them downstream, and puts them in order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dagcue.core.access import Actor
from dagcue.core.bulk.assess import assess
from dagcue.core.bulk.chains import awaited_conditions, depths, is_held_by
from dagcue.core.bulk.request import MAX_SELECTED, Action, BulkRequest, Item, Outcome
from dagcue.core.conditions.base import Condition
from dagcue.core.decisions.decision import Decision
from dagcue.core.errors import Invalid
from dagcue.core.lineage.graph import Lineage, Node
from dagcue.core.listing import Paging
from dagcue.core.rules.stored import StoredRule
from dagcue.services.actions.decisions import list_decisions
from dagcue.services.lineage.nodes import nodes_of
from dagcue.services.lineage.walk import walk_downstream
from dagcue.services.runtime.runtime import Runtime
from dagcue.store.database import Transaction

# The most decisions that are looked at to find those downstream, including the ones that are left alone.
_MOST_EXAMINED = 10 * MAX_SELECTED


@dataclass(frozen=True)
class Step:
    """What is to be done with one decision."""

    item: Item
    decision: Decision
    stored: StoredRule
    # How far down its chain it is.
    depth: int = 0
    awaits: tuple[str, ...] = ()


def plan_steps(rt: Runtime, actor: Actor, request: BulkRequest) -> list[Step]:
    """Returns a step for each decision that the request selects or reaches, upstream first."""
    page = list_decisions(rt, actor, request.selection, Paging(MAX_SELECTED))
    if page.next:
        raise Invalid({"where": f"This selects over {MAX_SELECTED:,} decisions. Narrow it, as with `since`."})
    with rt.db.read() as tx:
        nodes = nodes_of(tx, page.items)
        steps = [
            Step(assess(request, each, node.stored, tx.now), each, node.stored)
            for each, node in zip(page.items, nodes, strict=True)
        ]
        if request.action is not Action.CANCEL:
            acted_on = [node for node, step in zip(nodes, steps, strict=True) if step.item.acts]
            steps = _with_chain(request, steps, _walk(rt, tx, actor, request, acted_on))
    if len(steps) > MAX_SELECTED:
        raise _too_much_downstream()
    return sorted(steps, key=lambda each: (each.depth, each.decision.sequence_at, each.decision.id))


def _walk(rt: Runtime, tx: Transaction, actor: Actor, request: BulkRequest, start: Sequence[Node]) -> Lineage:
    """Finds what waits on what among the selected decisions and, with `downstream`, those that they held."""
    selected = {each.key for each in start}

    def follows(node: Node, condition: Condition | None) -> bool:
        if condition is None or not actor.sees(node.stored.team):
            return False
        return node.key in selected or (request.downstream and is_held_by(node, condition))

    chain = walk_downstream(tx, rt.catalog, start, follows, depth=MAX_SELECTED + 1, size=_MOST_EXAMINED)
    if chain.is_cut and request.downstream and request.expect is None:
        raise _too_much_downstream()
    return chain


def _with_chain(request: BulkRequest, selected: Sequence[Step], chain: Lineage) -> list[Step]:
    """Gives each step its place in the chain, and adds a step for each ended decision downstream."""
    steps = {each.decision.id: each for each in selected}
    depth_of = depths(chain)
    for key, node in chain.nodes.items():
        decision, causes = node.decision, chain.inputs(key)
        if decision is None:
            continue
        step = steps.get(decision.id)
        is_downstream = request.downstream and bool(causes) and decision.ended
        if is_downstream and (step.item.acts if step else request.expect is None):
            cause = chain.nodes[causes[0].upstream]
            detail = f"Opens attempt {decision.attempt + 1}, after {cause.stored.name} {cause.subject}."
            step = Step(Item(decision.id, Outcome.RETRIED, detail, decision), decision, node.stored)
        if step:
            steps[decision.id] = replace(step, depth=depth_of[key], awaits=awaited_conditions(chain, node))
    return list(steps.values())


def _too_much_downstream() -> Invalid:
    advice = "Select fewer, or retry each rule's decisions with a filter of their own."
    return Invalid({"downstream": f"There is more downstream of these than one request can take. {advice}"})

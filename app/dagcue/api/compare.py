"""The route that compares a rule in shadow with its DAG's real runs."""

from datetime import timedelta
from typing import Any

from marshmallow import Schema, pre_dump

from dagcue.api import reply_fields
from dagcue.api.routes import Call, Routes
from dagcue.core.access import Role
from dagcue.core.compare.comparison import Comparison
from dagcue.core.compare.query import CompareQuery, CompareRequest
from dagcue.core.compare.real_runs import RealRun, RunOutcome
from dagcue.core.compare.selection import LeftOut
from dagcue.core.compare.verdicts import Agreement, Item, RuleOutcome
from dagcue.services.views.compare import compare

routes = Routes("Reports")


def _seconds(duration: timedelta | None) -> int | None:
    return None if duration is None else round(duration.total_seconds())


class ComparedDecisionSchema(Schema):
    id = reply_fields.integer("The id of the partition's first attempt.")
    outcome = reply_fields.string(
        "What the rule did. A gate that would succeed has `launch`.", of=RuleOutcome
    )
    at = reply_fields.instant("When it did that, or would have launched.", null=True)
    dag = reply_fields.string("The DAG that it would have launched.", null=True)
    logical_date = reply_fields.instant("The logical date that it would have sent.", null=True)


class ComparedRunSchema(Schema):
    dag = reply_fields.string("The DAG.", attribute="run.dag")
    run_id = reply_fields.string("The run's id.", attribute="run.run_id")
    logical_date = reply_fields.instant("Its logical date.", null=True, attribute="run.logical_date")
    outcome = reply_fields.string(
        "How its sensors ended. `ran` means that its work could begin.", of=RunOutcome
    )
    at = reply_fields.instant("When they ended, or when it started if it has none.", null=True)
    sensor_seconds = reply_fields.integer("The time that its sensors waited, over all tries, added up.")
    slot_seconds = reply_fields.integer(
        "The part of that in which they are known to have held a worker slot."
    )
    cleared = reply_fields.boolean("Whether it was cleared. The rest is about how it first went.")

    @pre_dump
    def _to_fields(self, real: RealRun, **_: Any) -> dict[str, Any]:
        return vars(real) | {
            "sensor_seconds": _seconds(real.sensor_time),
            "slot_seconds": _seconds(real.slot_time),
        }


class ComparedItemSchema(Schema):
    partition = reply_fields.string("The partition, unless only a run with no date has it.", null=True)
    member = reply_fields.string("With `for_each`, the member's id.", null=True)
    agreement = reply_fields.string("Whether the two sides agree.", of=Agreement)
    message = reply_fields.string("What happened, unless both sides simply went ahead.", null=True)
    decision = reply_fields.one("The decision in shadow.", ComparedDecisionSchema, null=True)
    run = reply_fields.one("The real run.", ComparedRunSchema, null=True)
    sooner_seconds = reply_fields.integer(
        "How much sooner the rule would launch; negative if later.", null=True
    )
    early = reply_fields.boolean(
        "Whether the sensors went on waiting well after the rule would have launched."
    )

    @pre_dump
    def _to_fields(self, item: Item, **_: Any) -> dict[str, Any]:
        decided = item.decided
        return {
            "partition": item.partition,
            "member": item.member,
            "agreement": item.agreement,
            "message": item.message if item.is_remarkable else None,
            "decision": decided
            and {
                "id": decided.decision.id,
                "outcome": item.rule_outcome,
                "at": item.decided_at,
                "dag": decided.decision.shadow_dag,
                "logical_date": decided.logical_date,
            },
            "run": item.real,
            "sooner_seconds": _seconds(item.sooner_by),
            "early": item.unmet_for is not None,
        }


class ComparedDagSchema(Schema):
    dag = reply_fields.string("The DAG's id.")
    sensors = reply_fields.strings("The tasks that the rule would replace.")
    other_sensors = reply_fields.strings("The other sensors at the DAG's start, which are not compared.")


class ComparisonTotalSchema(Schema):
    agree = reply_fields.integer("The items that agree.")
    disagree = reply_fields.integer("The items that disagree.")
    undecided = reply_fields.integer("The items for which it is too soon to say.")
    early = reply_fields.integer("The items that are `early`.")
    not_in_shadow = reply_fields.integer("Left out: due before the rule existed, or while it was live.")
    by_hand = reply_fields.integer("Left out: forced or cancelled, or a run that a person started.")
    sooner_p50_seconds = reply_fields.integer("The median of `sooner_seconds`.", null=True)
    sensor_seconds = reply_fields.integer("The sensor time of the runs that are past their sensors.")
    slot_seconds = reply_fields.integer("The part of that in which a worker slot is known to have been held.")


class ComparisonSchema(Schema):
    rule = reply_fields.string("The rule's name.")
    agreement = reply_fields.string("`undecided` means that there is nothing to go by yet.", of=Agreement)
    airflow = reply_fields.string("The Airflow that was read.")
    dags = reply_fields.several("The DAGs that were compared.", ComparedDagSchema)
    items = reply_fields.several("Newest first.", ComparedItemSchema)
    total = reply_fields.one("The items together.", ComparisonTotalSchema)
    notes = reply_fields.strings("What limits this comparison.")

    @pre_dump
    def _to_fields(self, found: Comparison, **_: Any) -> dict[str, Any]:
        total = {
            **{each.value: found.counts[each] for each in Agreement},
            **{each.value: found.left_out[each] for each in LeftOut},
            "early": found.early,
            "sooner_p50_seconds": _seconds(found.median_sooner_by),
            "sensor_seconds": _seconds(found.sensor_time),
            "slot_seconds": _seconds(found.slot_time),
        }
        dags = [
            {"dag": dag, "sensors": each.names, "other_sensors": each.others}
            for dag, each in found.sensors.items()
        ]
        return vars(found) | {"agreement": found.agreement, "dags": dags, "total": total}


@routes.add("GET /v1/rules/<name>/compare", Role.VIEWER, {200: ComparisonSchema()}, query=CompareQuery())
def compare_rule(call: Call, name: str) -> Any:
    """Set a rule's decisions in shadow beside its DAG's real runs.

    It covers at most 1,000 decisions and 2,000 runs. The reply is a 503 if Airflow cannot be read.
    """
    return compare(call.rt, call.actor, name, CompareRequest(**call.query))

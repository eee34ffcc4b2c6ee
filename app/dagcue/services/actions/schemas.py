"""The schemas of the requests that both the API and the console accept."""

from dagcue.core import fields
from dagcue.core.access import Role

RERUN = ("none", "failed", "all")


class NewTokenSchema(fields.Strict):
    name = fields.matching(
        "Who or what it is for. The audit log and `approvers` use it.",
        r"\w[\w.@+-]{0,99}",
        "up to 100 letters, digits and . @ + - _",
        required=True,
    )
    role = fields.choice("What it may do.", Role, required=True)
    teams = fields.Many(
        "Whose things it sees. Required where there are several.", fields.text("A team."), most=100
    )
    events = fields.Many("The event types that it may post.", fields.text("A glob.", longest=200), most=100)
    expires_at = fields.instant("When it stops working. Default: never.")


class BackfillFieldsSchema(fields.Strict):
    rule = fields.slug("The rule's name.", required=True)
    first = fields.partition("The first partition.", data_key="from", required=True)
    last = fields.partition("The last, included.", data_key="to", required=True)
    rerun = fields.choice(
        "Which decided partitions get a new attempt. Default `none`; `failed` takes expired ones too.", RERUN
    )
    max_running = fields.whole("How many are under way at a time. Default 1.", 1, 1000)

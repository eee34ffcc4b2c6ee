"""The command that compares a rule in shadow with its DAG's real runs."""

import click

from dagcue.cli.client import ApiError, Client, route
from dagcue.cli.exit_codes import Exit, Failure
from dagcue.cli.options import NAME, json_option, member_option
from dagcue.terminal.comparison import show_comparison
from dagcue.terminal.output import show_result

_EXITS = {"agree": Exit.OK, "disagree": Exit.REFUSED, "undecided": Exit.STILL_OPEN}


@click.command()
@click.argument("rule", type=NAME)
@click.option(
    "--from", "first", type=NAME, metavar="DATE", help="The first date or time. Default: the newest 30."
)
@click.option("--to", type=NAME, metavar="DATE", help="The last date or time.")
@member_option
@click.option("--dag", type=NAME, help="The DAG to compare with, if the rule's labels and launch do not say.")
@click.option(
    "--task", "tasks", multiple=True, type=NAME, help="A sensor that the rule stands for. Repeat it."
)
@click.option("--airflow", type=NAME, help="The Airflow that runs the DAG. Default: the rule's.")
@json_option
def compare(rule: str, first: str | None, tasks: tuple[str, ...], as_json: bool, **query: str | None) -> None:
    """Set a rule's decisions in shadow beside its DAG's real runs.

    It exits with 1 if any disagree, 7 if there is nothing to compare yet, and 3 if Airflow cannot be read.

    \b
    Example:
      dagcue compare daily-cleaning --from 2027-03-01
    """
    query |= {"from": first, "task": ",".join(tasks) or None}
    try:
        found = Client().get(route("rules", rule, "compare"), **query)
    except ApiError as error:
        if error.exit_code is not Exit.REFUSED:
            raise
        # A script must be able to take 1 for a disagreement.
        raise Failure(Exit.USAGE, error.message, *error.details) from None
    show_result(found, show_comparison, as_json)
    click.get_current_context().exit(_EXITS[found["agreement"]])

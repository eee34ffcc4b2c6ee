"""The `dagcue` command."""

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from dagcue import __version__
from dagcue.cli.exit_codes import Exit, Failure
from dagcue.terminal.output import say

# The commands, by their heading in `--help` and then by module. To keep start-up fast, a module imports
# anything slow inside its commands.
_SECTIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "Running dagcue": {
        "setup": ("init", "check"),
        "service": ("serve", "worker"),
        "tokens": ("token",),
        "database": ("db",),
    },
    "Rules": {
        "apply": ("validate", "apply", "schema"),
        "rule_tests": ("test",),
        "rules": ("rules", "export"),
        "stops": ("pause", "resume", "hold", "release"),
        "backtest": ("backtest",),
        "compare": ("compare",),
    },
    "Decisions": {
        "decisions": ("why", "decisions", "run"),
        "decision_actions": ("retry", "force", "approve", "cancel"),
        "backfills": ("backfill", "backfills"),
        "events": ("emit", "events"),
        "queues": ("queues", "dead-letters"),
        "report": ("graph", "report"),
    },
    "Advice on Airflow": {
        "lint": ("lint", "import"),
        "doctor": ("doctor", "latency"),
    },
}
_MODULES = {name: module for each in _SECTIONS.values() for module, names in each.items() for name in names}


class _Commands(click.Group):
    """The top-level group. It imports each command's module on demand, and turns a `Failure` into an exit."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        members = vars(import_module(f"dagcue.cli.{_MODULES[cmd_name]}")).values()
        return next(
            (member for member in members if isinstance(member, click.Command) and member.name == cmd_name),
            None,
        )

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            from dagcue.core.errors import quoted, suggest

            ctx.fail(f"There is no command {quoted(args[0])}. {suggest(args[0], _MODULES)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for heading, modules in _SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for names in modules.values() for name in names}
            rows = [
                (name.ljust(width), command.get_short_help_str(200))
                for name, command in commands.items()
                if command
            ]
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Failure as failure:
            say(f"dagcue: {failure.message}", err=True)
            for detail in failure.details:
                say(f"  {detail}", err=True)
            ctx.exit(failure.exit_code)
        except KeyboardInterrupt:
            # click would exit with 1, which for dagcue means that a request was refused.
            ctx.exit(Exit.INTERRUPTED)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write_paragraph()
        formatter.write_text("Commands that talk to a running dagcue read DAGCUE_URL and DAGCUE_TOKEN.")


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, prog_name="dagcue")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Business trigger rules that launch Airflow DAGs exactly once, and say why."""
    if os.environ.get("NO_COLOR"):
        ctx.color = False
    # A pipe on Windows, or a Latin-1 terminal, cannot encode every character of a name.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

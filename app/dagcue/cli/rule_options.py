"""The arguments that `validate`, `test` and `apply` share: which files to read, and with which variables."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dagcue.cli.exit_codes import Exit, Failure

if TYPE_CHECKING:
    from dagcue.rule_files.read import RuleFiles

_PATH = click.Path(path_type=Path, readable=False)

paths_argument = click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=_PATH)


def variable_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `--vars` and `--var`, whose values are to be passed on to `read_given`."""
    from_file = "Replace ${NAME} with the values in this YAML or JSON file. A later file wins."
    one = "Replace ${NAME} with this text. It wins over --vars."
    command = click.option("--var", "assignments", multiple=True, metavar="NAME=VALUE", help=one)(command)
    return click.option("--vars", "var_files", multiple=True, metavar="FILE", type=_PATH, help=from_file)(
        command
    )


def read_given(
    paths: Sequence[Path], var_files: Sequence[Path], assignments: Sequence[str], **options: bool
) -> "RuleFiles":
    """Reads the files. `${NAME}` is replaced only if a variable or a file of them was given."""
    from dagcue.core.documents.variables import NAME
    from dagcue.core.errors import RequestError, quoted
    from dagcue.rule_files.read import read_rules
    from dagcue.rule_files.variables import read_variables

    variables: dict[str, Any] = {}
    for file in var_files:
        try:
            variables |= read_variables(file)
        except OSError as error:
            raise Failure(Exit.REFUSED, f"{file}: {error.strerror}.") from None
        except RequestError as error:
            raise Failure(Exit.REFUSED, f"{file}: {error}") from None
    for each in assignments:
        name, equals, value = each.partition("=")
        if not equals or not NAME.fullmatch(name):
            raise click.BadParameter(f"Write NAME=VALUE, not {quoted(each)}.", param_hint="--var")
        variables[name] = value
    return read_rules(paths, variables if var_files or assignments else None, but=var_files, **options)

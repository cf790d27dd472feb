"""The `qapbench` command. Commands parse, call and print; each imports its heavy modules when it runs."""

import os
import sys
from typing import Annotated

import typer

from qapbench.cli import board, export, instances, pipeline, problem, project, runs
from qapbench.errors import UserError, describe_os_error

_GPU_COMMANDS = ("measure", "verify")

app = typer.Typer(
    help="An algorithm-selection benchmark for the quadratic assignment problem.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (board, problem, project, runs, export, instances, pipeline):
    app.add_typer(module.app)


def _print_version(asked: bool) -> None:
    if asked:
        from qapbench.shipped import RELEASE

        print(f"qapbench {RELEASE}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the release.")] = False,
) -> None:
    if context.invoked_subcommand not in _GPU_COMMANDS:
        os.environ.setdefault("JAX_PLATFORMS", "cpu")  # an installed GPU back end takes seconds to start


def main() -> None:
    """Run the command line, turning a user's mistake into a one-line message."""
    try:
        app(prog_name="qapbench")
    except UserError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {describe_os_error(error)}")

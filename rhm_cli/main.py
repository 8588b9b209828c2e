"""The entry point: the list of commands, and how an error ends one."""

import importlib
import sys
import warnings
from typing import Annotated

import typer

from rhm_theory.inputs import InputError

COMMANDS = (
    *("predict", "derive", "sample", "onestep", "train", "threshold"),
    *("validate", "sweep", "plot", "import", "estimate"),
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name in COMMANDS:
    _module = "import_" if _name == "import" else _name
    app.command(_name)(importlib.import_module(f"rhm_cli.commands.{_module}").command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("rhm-theory"))
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """How much data does a deep network need? Theory and experiment on the RHM."""


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0, with 1 for a failed check or run, 2 for bad input, or 130 for Ctrl-C."""
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(arguments, prog_name="rhm")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("Error: the memory ran out. Use smaller sizes, or fewer workers.", file=sys.stderr)
        sys.exit(2)

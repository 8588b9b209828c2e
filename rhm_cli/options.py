"""Options that several commands share.

Numbers arrive as text, so that the library's own checks read 1e6 and word the errors.
"""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import rhm_theory as rhm
from rhm_theory.support.inputs import whole_number

Command = Callable[..., None]


def option(*flags: str, help: str, metavar: str = "N") -> Any:
    return typer.Option(*flags, help=help, metavar=metavar)


def whole(*flags: str, help: str, minimum: int = 1) -> Any:
    def parse(text: str) -> int:
        try:
            return whole_number(flags[0].lstrip("-"), text, minimum)
        except rhm.InputError as error:
            raise typer.BadParameter(str(error)) from None

    return typer.Option(*flags, help=help, metavar="N", parser=parse)


Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]
Latex = Annotated[bool, typer.Option("--latex", help="Write the methods paragraph in LaTeX.")]
Seed = Annotated[int, whole("--seed", help="Seed of the (first) grammar and its data.", minimum=0)]
Size = Annotated[int, whole("-P", help="Number of inputs, such as 1000 or 1e6.")]
Grammars = Annotated[int, whole("--grammars", help="Number of random grammars.")]
GrammarSeed = Annotated[
    int | None, whole("--grammar-seed", help="Seed of the grammar, if not --seed.", minimum=0)
]
Replace = Annotated[bool, typer.Option("--replace/--no-replace", help="Sample with replacement.")]
Unit = Annotated[str, option("--unit", help="patch or token.", metavar="UNIT")]
Level = Annotated[float, option("--level", help="The relative error that is reached.", metavar="X")]
Folder = Annotated[
    Path, option("--out", help="Result folder; what is there is reused.", metavar="DIR")
]
Workers = Annotated[
    int | None, whole("--workers", help="Processes. Default: one per core.", minimum=0)
]
Scheduler = Annotated[
    str | None, option("--scheduler", help="Run on this dask scheduler.", metavar="ADDRESS")
]
Device = Annotated[
    str | None,
    option("--device", help="cpu, cuda, cuda:N or mps.", metavar="DEVICE"),
]
Text = str | None


def grouped(name: str, build: Callable[..., Any]) -> Callable[[Command], Command]:
    """Replace a command's parameter `name` with the options of `build`, which makes its value."""

    def decorate(command: Command) -> Command:
        group = inspect.signature(build).parameters

        @functools.wraps(command)
        def wrapper(**values: Any) -> None:
            built = build(**{key: values.pop(key) for key in group})
            command(**values, **{name: built})

        parameters = [
            each.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for own in inspect.signature(command).parameters.values()
            for each in (group.values() if own.name == name else [own])
        ]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
        return wrapper

    return decorate

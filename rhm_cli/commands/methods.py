"""rhm methods"""

from pathlib import Path
from typing import Annotated

import typer

import rhm_validation as validation
from rhm_cli.options import Json, Latex, option
from rhm_cli.output import emit


def command(
    folder: Annotated[Path, typer.Argument(help="A result folder.")],
    level: Annotated[
        float | None,
        option("--level", help="Also give the thresholds at this relative error.", metavar="X"),
    ] = None,
    share: Annotated[
        float | None,
        option("--share", help="The same for token runs: how far down each step.", metavar="X"),
    ] = None,
    against: Annotated[
        str | None,
        option("--against", help="The prediction to name, as for rhm plot.", metavar="NAME"),
    ] = None,
    latex: Latex = False,
    as_json: Json = False,
) -> None:
    """A methods paragraph for a paper, written from the runs in a result folder."""
    text = validation.methods(folder, level=level, share=share, against=against, latex=latex)
    emit(as_json, {"methods": text}, [text])

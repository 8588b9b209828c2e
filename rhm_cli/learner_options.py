"""The options that give a learner, made from their declarations in `Learner`."""

import inspect
from typing import Annotated, Any

import typer

from rhm_cli.options import Text, grouped, option
from rhm_simulations.learners.options import Option
from rhm_simulations.learners.registry import METHODS
from rhm_simulations.learners.settings import OPTIONS, Learner, as_learner, options_of

_PREFIX = "learner_"  # the model has a depth too


def _learner(**values: Any) -> Learner:
    options = {name.removeprefix(_PREFIX): value for name, value in values.items()}
    return as_learner(options.pop("name"), {k: x for k, x in options.items() if x != []})


def _annotation(name: str, declared: Option) -> Any:
    flag = "--" + name.replace("_", "-")
    takers = [learner for learner in METHODS if name in options_of(learner)]
    text = declared.help + (f" For {' and '.join(takers)}." if len(takers) <= 2 else "")
    if declared.form == "switch":
        return Annotated[bool | None, typer.Option(f"{flag}/--no-{flag[2:]}", help=text)]
    if declared.form == "table":
        repeated = option(flag, help=f"{text} Repeatable.", metavar=declared.metavar)
        return Annotated[list[str] | None, repeated]
    flags = [flag, "--lr"] if name == "learning_rate" else [flag]
    return Annotated[Text, option(*flags, help=text, metavar=declared.metavar)]


def _parameter(name: str, annotation: Any, default: str | None = None) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(_PREFIX + name, kind, default=default, annotation=annotation)


_NAMES = ", ".join(name for name in METHODS if name != "network")
_NAME = Annotated[str, option("--learner", help=f"One of {_NAMES}.", metavar="NAME")]
_learner.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [
        _parameter("name", _NAME, "cnn"),
        *(_parameter(name, _annotation(name, declared)) for name, declared in OPTIONS.items()),
    ]
)
with_learner = grouped("learner", _learner)

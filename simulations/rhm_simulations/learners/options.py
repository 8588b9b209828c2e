"""How an option of a learner is declared, and the checks on its values."""

import ast
import itertools
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from rhm_simulations.own_code import OwnCode
from rhm_theory.support.inputs import InputError, one_of, real_number, scalar, whole_number

Check = Callable[[str, Any], Any]
QUANTITIES = ("loss", "error", "test_loss", "train_error", "sensitivity", "dimension", "validity")
"""What `record` can name."""
_MOST_ITEMS = 100_000


@dataclass(frozen=True)
class Option:
    """One declaration, which `Learner`, the command line and sweep files all read.

    Attributes
    ----------
    check
        Takes the option's name and any value, text too, and returns the value to keep.
    form
        A "list" or a "table" is one value, and so no axis of a sweep.
    idle
        The value at which the option does nothing. Every learner accepts it.
    key
        When it is part of a stored run's key. An option that is added to a released learner must
        be there only when "active", or that learner's stored runs would no longer be found.
    """

    help: str
    check: Check
    metavar: str = "N"
    form: Literal["value", "switch", "list", "table"] = "value"
    idle: Any = None
    key: Literal["always", "active", "never"] = "always"


def released(help: str, check: Check, metavar: str = "N", **more: Any) -> Any:
    """A field of `Learner` that may be given by position."""
    return field(default=None, metadata={"option": Option(help, check, metavar, **more)})


def option(help: str, check: Check, metavar: str = "N", **more: Any) -> Any:
    declared = Option(help, check, metavar, **{"key": "active", **more})
    hashed = declared.form != "table"
    return field(default=None, kw_only=True, hash=hashed, metadata={"option": declared})


def among(*choices: str) -> Check:
    return lambda name, value: one_of(name, value, choices)


def word(name: str, value: Any) -> str:
    return str(value).strip().lower()


def switch(name: str, value: Any) -> bool:
    return one_of(f"value of {name}", value, ("true", "false")) == "true"


def positive(name: str, value: Any) -> float:
    return real_number(name, value, 0)


def share(name: str, value: Any) -> float:
    return 0.0 if value in (0, "0", "0.0") else real_number(name, value, 0, 1)


def output_scale(name: str, value: Any) -> float:
    if not 1e-4 <= (scale := positive(name, value)) <= 1e4:
        raise InputError(f"{name} = {value} is not allowed. Give a number from 1e-4 to 1e4.")
    return scale


def optimiser(name: str, value: Any) -> str | OwnCode:
    own = callable(value) or ":" in str(value)
    return OwnCode.of(name, value) if own else one_of(name, value, ("sgd", "adam", "adamw"))


def quantities(name: str, value: Any) -> tuple[str | OwnCode, ...]:
    return tuple(
        dict.fromkeys(
            OwnCode.of(name, x)
            if callable(x) or ":" in str(x)
            else one_of("quantity", x, QUANTITIES)
            for x in _items(name, value)
        )
    )


def steps(name: str, value: Any) -> tuple[int, ...]:
    return tuple(sorted({whole_number(name, x, 0) for x in _items(name, value)}))


def names(name: str, value: Any) -> tuple[str, ...]:
    return tuple(map(str, _items(name, value)))


def keywords(name: str, value: Any) -> dict[str, Any]:
    """Plain values by name, from a mapping or from texts such as "heads=4"."""
    if not isinstance(value, Mapping):
        value = dict(map(_assignment, [value] if isinstance(value, str) else value))
    try:
        json.dumps(plain := {str(key): _plain(x) for key, x in value.items()}, allow_nan=False)
        plain = ast.literal_eval(repr(plain))  # a copy, and just what a stored run gives back
    except (TypeError, ValueError, SyntaxError):
        raise InputError(
            f"The {name} {value!r} cannot be stored with a run. Give numbers, text or lists, and "
            "bind anything else with functools.partial."
        ) from None
    return dict(sorted(plain.items()))


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {scalar(key): _plain(x) for key, x in value.items()}
    return type(value)(map(_plain, value)) if type(value) in (list, tuple) else scalar(value)


def _assignment(text: str) -> tuple[str, Any]:
    key, sign, value = (part.strip() for part in str(text).partition("="))
    if not sign:
        raise InputError(f"The argument {text!r} has no value. Write NAME=VALUE.")
    try:
        return key, json.loads(value.lower() if value in ("True", "False") else value)
    except ValueError:
        return key, value


def _items(name: str, value: Any) -> list[Any]:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    if not isinstance(value, Iterable):
        return [value]
    # As axes of a sweep, several lists would make the same runs. So those record all of them.
    flat = (x for each in value for x in (each if isinstance(each, list | tuple) else [each]))
    if len(items := list(itertools.islice(flat, _MOST_ITEMS + 1))) > _MOST_ITEMS:
        raise InputError(
            f"{name} has more than {_MOST_ITEMS:,} values. Give fewer, or leave it out."
        )
    return items

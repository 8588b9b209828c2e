"""Which learner to run, and how: the public front of the classes in `registry`."""

import ast
import inspect
import json
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import InitVar, dataclass, field, fields, replace
from typing import Any, TypeVar

from rhm_simulations.learners import options as declare
from rhm_simulations.learners.base import Method
from rhm_simulations.learners.options import Option, among, option, positive, released, switch
from rhm_simulations.learners.registry import METHODS
from rhm_simulations.own_code import OwnCode
from rhm_simulations.own_code.fingerprint import by_an_earlier_rule
from rhm_simulations.shape import LAYOUTS
from rhm_simulations.tasks.registry import CLASS, TASKS, task_named
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import InputError, one_of, whole_number

Code = str | Callable[..., Any]
Documented = TypeVar("Documented")


@dataclass(frozen=True, repr=False)
class Learner:
    """A learner and its options. An option left as None takes that learner's default.

    The names are "cnn" (the matched CNN), "lcn" (the same without weight sharing), "shallow" (one
    fully connected hidden layer), "mlp" (several), "transformer", "gpt" (a causal one), "ntk"
    (kernel regression), "clustering", "cooccurrence" (which uses labels only at the top) and "em"
    (soft rules on the known tree). Giving `network` makes it "network", your own torch module.
    The page on learners lists each option, with the learners that take it.
    """

    name: str = "cnn"
    protocol: str | None = released("quick (default) or paper.", among("quick", "paper"), "NAME")
    width: int | None = released("Channels or units per layer, H; for em, symbols.", whole_number)
    depth: int | None = released(
        "Hidden layers of mlp, or blocks of transformer.", lambda k, x: whole_number(k, x, 1, 1000)
    )
    learning_rate: float | None = released(
        "In units of H; for transformer and your own network, the rate itself.", positive, "X"
    )
    input_scale: float | None = released("Norm of a token's vector.", positive, "X")
    batch_size: int | None = released("Largest batch.", whole_number)
    stop_loss: float | None = released("Training loss to stop at.", positive, "X")
    max_steps: int | None = released("Steps before giving up.", whole_number)
    device: str | None = released("cpu, cuda, cuda:N or mps.", declare.word, "DEVICE", idle="cpu")
    test_size: int | None = released("Most test inputs.", whole_number)
    replace: bool | None = released(
        "Let inputs repeat, also between the training and the test set.", switch, form="switch"
    )
    label_noise: float | None = released("Share of training labels to flip.", declare.share, "X")
    ridge: float | None = released("The ridge, in units of the kernel's diagonal.", positive, "X")
    positions: str | None = released(
        "all joins every position's statistics, and one uses the first.",
        among("all", "one"),
        "WHICH",
    )
    kernel: str | None = option(
        "Whose neural tangent kernel: cnn or shallow.", among("cnn", "shallow"), "NAME", idle="cnn"
    )
    engine: str | None = option(
        "compiled (default on the CPU) or torch.", among("compiled", "torch"), "NAME"
    )
    output_scale: float | None = option(
        "α: the output is α times its change since initialisation.",
        declare.output_scale,
        "X",
    )
    weight_decay: float | None = option(
        "Share of each weight lost per step; for transformer and your own network, the "
        "optimiser's weight_decay.",
        declare.share,
        "X",
        idle=0.0,
    )
    task: str | None = option(
        f"What to predict: {', '.join(f'{x.name} ({x.goal})' for x in TASKS.values())}.",
        lambda _, name: task_named(name).name,
        "NAME",
        idle=CLASS.name,
    )
    online: bool | None = option(
        "Train on fresh batches; P counts the inputs seen.", switch, form="switch", idle=False
    )
    network: Code | None = option(
        "Your function that builds a torch module. This runs its code.",
        OwnCode.of,
        "MODULE:FUNCTION",
    )
    arguments: Mapping[str, Any] | None = option(
        "Keyword arguments of that function.", declare.keywords, "NAME=VALUE", form="table", idle={}
    )
    layout: str | None = option(
        f"What that module takes: {', '.join(LAYOUTS)}.",
        among(*LAYOUTS),
        "NAME",
        idle="channels_last",
    )
    optimiser: Code | None = option(
        "sgd, adam (default), adamw, or your function that makes one.", declare.optimiser, "NAME"
    )
    record: Code | Sequence[Code] | None = option(
        f"What to measure during training: {', '.join(declare.QUANTITIES)}, or your function.",
        declare.quantities,
        "LIST",
        form="list",
        idle=(),
        key="never",
    )
    record_steps: Sequence[int] | None = option(
        "When to measure. Default: log-spaced.", declare.steps, "LIST", form="list", key="never"
    )
    record_layers: Sequence[str] | None = option(
        "Layers for sensitivity and dimension.", declare.names, "LIST", form="list", key="never"
    )

    lr: InitVar[float | None] = field(default=None, kw_only=True)
    """Another name for `learning_rate`."""

    def __post_init__(self, lr: float | None) -> None:
        if lr is not None:
            if self.learning_rate is not None:
                raise InputError("lr is another name for learning_rate. Give only one of them.")
            vars(self)["learning_rate"] = lr
        name = one_of("learner", self.name, METHODS)
        name = "network" if self.network is not None and name == "cnn" else name
        object.__setattr__(self, "name", name)
        if self.layout is not None and self.network is not None and _has_layout(self.network):
            own = declare.keywords("arguments", self.arguments or {}) | {"layout": self.layout}
            vars(self).update(arguments=own, layout=None)
        taken = options_of(name)
        for key, given in self.options().items():
            value = OPTIONS[key].check(key, given)
            if key == "task" and key not in taken and value != OPTIONS[key].idle:
                raise InputError(
                    f"The learner {name!r} has no option task, and predicts only the class. "
                    'Leave it out, or give learner="gpt", which takes every task.'
                )
            if key not in taken and value != OPTIONS[key].idle:
                raise InputError(
                    f"The learner {name!r} has no option {key}. "
                    f"Leave it out; it takes {', '.join(taken)}."
                )
            object.__setattr__(self, key, value if key in taken else None)

    def options(self) -> dict[str, Any]:
        """The options that are set."""
        return {k: x for k, x in vars(self).items() if x is not None and k != "name"}

    def __str__(self) -> str:
        options = ", ".join(f"{option}={value}" for option, value in self.options().items())
        return f"{self.name} ({options})" if options else self.name

    def __repr__(self) -> str:
        options = "".join(f", {option}={value!r}" for option, value in self.options().items())
        return f"Learner({self.name!r}{options})"

    def resolved(self, model: Sizes) -> "Learner":
        """This learner with every default filled in, for `model`."""
        return Learner(self.name, **_active(method_of(self, model)))


OPTIONS: dict[str, Option] = {x.name: x.metadata["option"] for x in fields(Learner)[1:]}


def _has_layout(network: Code) -> bool:
    """A function's own parameter of that name comes before the option."""
    return "layout" in inspect.signature(OwnCode.of("network", network).function).parameters


def _takes_lr(network: Code | None) -> bool:
    if network is None:
        return False
    parameters = inspect.signature(OwnCode.of("network", network).function).parameters.values()
    return any(x.name == "lr" or x.kind is x.VAR_KEYWORD for x in parameters)


def lists_options(documented: Documented) -> Documented:
    """Add each option's declaration to a docstring, for `help`."""
    lines = ["Other Parameters", "-" * 16]
    for name, declared in OPTIONS.items():
        takers = [learner for learner in METHODS if name in options_of(learner)]
        text = declared.help + f" For {', '.join(takers)}." * (len(takers) < len(METHODS))
        lines += [name + ", lr" * (name == "learning_rate")]
        lines += textwrap.wrap(text, 92, initial_indent="    ", subsequent_indent="    ")
    documented.__doc__ = "\n".join([inspect.getdoc(documented) or "", "", *lines])
    return documented


def options_of(name: str) -> list[str]:
    """The options that a learner takes."""
    taken = {each.name for each in fields(METHODS[name]) if each.init}
    taken -= set() if METHODS[name].has_network else {"task"}
    return [key for key in OPTIONS if key in taken]


lists_options(Learner)


def as_learner(learner: str | Learner, options: Mapping[str, Any]) -> Learner:
    """`learner` with `options` laid over it. Those that only a user's network knows go to it."""
    base = learner.options() if isinstance(learner, Learner) else {}
    given = {key: value for key, value in options.items() if value is not None}
    if "lr" in given and not _takes_lr((base | given).get("network")):
        rates = {"lr": given.pop("lr"), "learning_rate": given.get("learning_rate")}
        given["learning_rate"] = Learner(**rates).learning_rate
    if "network" in base | given and (own := given.keys() - OPTIONS.keys()):
        known = declare.keywords("arguments", (base | given).get("arguments", {}))
        given["arguments"] = known | {key: given.pop(key) for key in own}
    given = {one_of("option", key, OPTIONS): value for key, value in given.items()}
    return replace(learner, **given) if isinstance(learner, Learner) else Learner(learner, **given)


def method_of(learner: Learner, model: Sizes) -> Method:
    given, kind = learner.options(), METHODS[learner.name]
    task = task_named(learner.task)
    validates = task.validates(model) and not learner.online
    decided: dict[str, Any] = {**given, "task": task, "validates": validates}
    method = kind(**kind.defaults(model, decided) | decided)
    method.check_model(model)
    for key in given.keys() & method.unused().keys():
        raise InputError(f"{key} has no effect here, since {method.unused()[key]}. Leave it out.")
    return method


def stored_settings(method: Method) -> dict[str, Any]:
    """The settings in a run's key, as JSON values. Code is there by name and fingerprint."""
    plain: dict[str, Any] = {}
    for key, value in _active(method).items():
        if isinstance(value, OwnCode):
            plain |= {key: value.name, f"{key}_code": value.fingerprint}
        elif OPTIONS[key].form == "table":
            as_json = json.loads(json.dumps(value))
            plain |= {f"{key}.{name}": x for name, x in as_json.items()}
            if as_json != value:  # JSON has no tuples, and its keys are text
                plain[f"{key}_python"] = repr(value)
        elif OPTIONS[key].key != "never":
            plain[key] = value
    return plain


def from_stored(name: str, settings: Mapping[str, Any], code: Mapping[str, Any]) -> Learner:
    """The inverse of `stored_settings`. It runs only the code that the caller gives in `code`."""
    options: dict[str, Any] = {}
    for key, value in settings.items():
        table, _, entry = key.partition(".")
        if entry:
            options.setdefault(table, {})[entry] = value
        elif f"{key}_code" in settings:
            options[key] = _same_code(key, value, settings[f"{key}_code"], code.get(key))
        elif key.endswith(("_code", "_built", "_python")):
            continue
        elif ":" in str(value) and key != "device":
            raise InputError(f"The stored {key} {value!r} has no fingerprint. Make the run again.")
        else:
            options[key] = value
    if "arguments_python" in settings:
        options["arguments"] = ast.literal_eval(settings["arguments_python"])
    return as_learner(name, {**code, **options})


def _same_code(key: str, name: str, fingerprint: str, given: Code | None) -> OwnCode:
    if given is None:
        raise InputError(
            f"This run used your own {key}, and a result folder never runs code by itself. "
            f"Give the function, or {key}={name!r}."
        )
    if (code := OwnCode.of(key, given)).fingerprint == fingerprint:
        return code
    if not by_an_earlier_rule(fingerprint):
        raise InputError(
            f"The code of {code.name} is not that of {name} when this run was made. Give that "
            "version, on the same version of Python. If you know that the change is harmless, "
            f"set the function's code_version to {fingerprint!r}."
        )
    warnings.warn(
        f"An earlier release made this run, so {code.name} cannot be checked against its {key} "
        f"{name}. Make sure that they are the same.",
        stacklevel=4,
    )
    return code


def _active(method: Method) -> dict[str, Any]:
    stored = method.stored()
    return {
        key: stored[key]
        for key, declared in OPTIONS.items()
        if key in stored and (declared.key == "always" or stored[key] != declared.idle)
        if stored[key] is not None
    }

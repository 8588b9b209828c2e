"""Measuring a network while it trains, without touching it."""

import bisect
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rhm_simulations.data.encoding import one_hot
from rhm_simulations.data.sampler import Sample
from rhm_simulations.learners.base import Method, Observed, Observer
from rhm_simulations.learners.training.courses import cross_entropies
from rhm_simulations.measure.means import mean_of
from rhm_simulations.own_code import OwnCode
from rhm_simulations.tasks.base import Scorer
from rhm_theory.grammars.grammar import Grammar
from rhm_theory.support.inputs import Array, InputError

if TYPE_CHECKING:
    import pandas as pd

_LOG_SPACED = (0, *sorted({round(2 ** (k / 2)) for k in range(120)}))
_OUTPUT = "output"


class Value(NamedTuple):
    quantity: str
    value: float
    stderr: float = math.nan
    layer: str | None = None
    level: int | None = None


Row = tuple[Any, ...]
"""The step, the number of inputs seen, and a `Value`."""


def history_table(rows: list[Row]) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(rows, columns=["step", "inputs", *Value._fields])
    return table.astype({"value": float, "stderr": float, "level": "Int64"})


class Recorder(Observer):
    """Records what `method.record` names, at chosen or log-spaced steps, and at the end."""

    def __init__(
        self, grammar: Grammar, method: Method, seen: Sample, test: Sample, scorer: Scorer
    ) -> None:
        self.grammar, self.method, self.scorer = grammar, method, scorer
        self.seen, self.test, self.task = seen, test, method.task
        self.steps = (method.record_steps or _LOG_SPACED) if method.record else ()
        self.rows: list[Row] = []
        self.code: dict[str, str] = {}
        """The fingerprint of the user's function behind each quantity that has one."""

    def next_step(self, step: int) -> float:
        index = bisect.bisect_left(self.steps, step)
        return self.steps[index] if index < len(self.steps) else math.inf

    def look(self, network: Observed, step: int, inputs: int) -> None:
        moment, sources = _Moment(self, network), dict[str, str | OwnCode]()
        for source in self.method.record:
            for value in moment.values(source):
                if sources.setdefault(value.quantity, source) != source:
                    raise InputError(
                        f"Two recorded quantities have the name {value.quantity!r}. Let your "
                        'function return a dict with another name, such as {"mine": value}.'
                    )
                self.rows.append((step, inputs, *value))
        self.code |= {name: x.fingerprint for name, x in sources.items() if isinstance(x, OwnCode)}

    def encode(self, tokens: Any) -> Array:
        model = self.grammar.model
        return one_hot(self.task.inputs(model, np.asarray(tokens)), self.task.shape(model).v)


class _Moment:
    """The network at one step. What several quantities need is computed once."""

    def __init__(self, recorder: Recorder, network: Observed) -> None:
        self.run, self.network = recorder, network

    def values(self, quantity: str | OwnCode) -> Iterator[Value]:
        run = self.run
        match quantity:
            case "loss":
                yield Value("loss", *mean_of(cross_entropies(self.on_seen, run.seen)))
            case "train_error":
                yield Value("train_error", *mean_of(self.on_seen.argmax(1) != run.seen.labels))
            case "error":
                yield Value("error", *mean_of(self.on_test.argmax(1) != run.test.labels))
            case "test_loss" if exact := run.scorer(self.on_test):
                yield Value("test_loss", exact["test_loss"], exact["test_loss_stderr"])
            case "test_loss":
                yield Value("test_loss", *mean_of(cross_entropies(self.on_test, run.test)))
            case _:
                import torch

                from rhm_simulations.learners.training.autograd import own_random_state

                place = torch.device(run.method.device)
                with own_random_state(place):
                    yield from list(self._inside(quantity))

    @cached_property
    def on_seen(self) -> Array:
        return self.network.logits(self.run.seen)

    @cached_property
    def on_test(self) -> Array:
        return self.network.logits(self.run.test)

    def _inside(self, quantity: str | OwnCode) -> Iterator[Value]:
        from rhm_simulations.learners.training.autograd import like_inputs
        from rhm_simulations.measure.activations import main_layers
        from rhm_simulations.measure.invariance import effective_dimension, layer_sensitivity

        run, module = self.run, self.network.snapshot().module()
        if isinstance(quantity, OwnCode):
            yield from _own_values(quantity, quantity(module, run.grammar))
            return
        like = like_inputs(module)
        options: dict[str, Any] = {"encode": lambda tokens: like.new_tensor(run.encode(tokens))}
        example = options["encode"](np.zeros((3, run.grammar.model.d), int))
        chosen = run.method.record_layers or main_layers(module, example)
        layers = ["" if name == _OUTPUT else name for name in chosen]
        if quantity == "dimension":
            for name, value in effective_dimension(module, run.grammar, layers, **options).items():
                yield Value("dimension", value, layer=name or _OUTPUT)
            return
        for x in layer_sensitivity(module, run.grammar, layers, **options).itertuples():
            yield Value("sensitivity", x.sensitivity, x.stderr, x.layer or _OUTPUT, int(x.level))


def _own_values(function: OwnCode, found: Any) -> Iterator[Value]:
    named = found if isinstance(found, Mapping) else {function.name.partition(":")[2]: found}
    for name, value in named.items():
        try:
            yield Value(str(name), float(value.item() if hasattr(value, "item") else value))
        except (TypeError, ValueError, RuntimeError):
            raise InputError(
                f"{function} returned a {type(value).__name__}. Return a number, or a dict of them."
            ) from None

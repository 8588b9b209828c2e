"""Measuring a network while it trains, without touching it."""

import bisect
import math
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import rhm_theory as rhm
from rhm_simulations.data.sampler import Sample
from rhm_simulations.learners.base import Method, Observed, Observer
from rhm_simulations.learners.training.scores import cross_entropies, mistakes
from rhm_simulations.measure.means import mean_of
from rhm_simulations.own_code import OwnCode
from rhm_simulations.runs.language import generate
from rhm_simulations.tasks.base import Scorer
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.support.inputs import Array, InputError

if TYPE_CHECKING:
    import pandas as pd

_LOG_SPACED = (0, *sorted({round(2 ** (k / 2)) for k in range(120)}))
_GENERATED = 512


class Value(NamedTuple):
    quantity: str
    value: float
    stderr: float = math.nan
    layer: str | None = None
    level: int | None = None


Row = tuple[Any, ...]
"""The step, the number of inputs seen, and a `Value`."""


Report = Callable[[int, int, float], None]
"""Takes the arguments of `Observer.passed`."""


def history_table(rows: list[Row]) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(rows, columns=["step", "inputs", *Value._fields])
    return table.astype({"value": float, "stderr": float, "level": "Int64"})


class Recorder(Observer):
    """Records what `method.record` names, at chosen or log-spaced steps, and at the end."""

    def __init__(
        self,
        grammar: AnyGrammar,
        method: Method,
        seen: Sample,
        test: Sample,
        scorer: Scorer,
        report: Report | None = None,
    ) -> None:
        self.grammar, self.method, self.scorer = grammar, method, scorer
        self.seen, self.test, self.task = seen, test, method.task
        self.steps = (method.record_steps or _LOG_SPACED) if method.record else ()
        self.report = report
        self.rows: list[Row] = []
        self.code: dict[str, str] = {}
        """The fingerprint of the user's function behind each quantity that has one."""

    def next_step(self, step: int) -> float:
        index = bisect.bisect_left(self.steps, step)
        return self.steps[index] if index < len(self.steps) else math.inf

    def passed(self, step: int, inputs: int, loss: float) -> None:
        if self.report:
            self.report(step, inputs, loss)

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
                yield Value("train_error", *mean_of(mistakes(self.on_seen, run.seen)))
            case "error":
                wrong = self.exact.get("error", mistakes(self.on_test, run.test))
                yield Value("error", *mean_of(wrong))
            case "test_loss" if "test_loss" in self.exact:
                yield Value("test_loss", self.exact["test_loss"], self.exact["test_loss_stderr"])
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

    @cached_property
    def exact(self) -> dict[str, Any]:
        return self.run.scorer(self.on_test)

    def _inside(self, quantity: str | OwnCode) -> Iterator[Value]:
        import torch

        from rhm_simulations.feeding import encoder, like_inputs
        from rhm_simulations.measure.activations import OUTPUT, main_layers, on_inputs
        from rhm_simulations.measure.invariance import effective_dimension, layer_sensitivity

        run, module = self.run, self.network.snapshot().module()
        if isinstance(quantity, OwnCode):
            yield from _own_values(quantity, quantity(module, run.grammar))
            return
        if quantity == "validity":
            scores = rhm.score_samples(run.grammar, generate(module, run.grammar, _GENERATED))
            for level, share in scores.valid.items():
                yield Value(
                    "validity", share, math.sqrt(share * (1 - share) / _GENERATED), level=level
                )
            return
        model = run.grammar.model
        shape = run.method.shape(model)
        encoded = encoder(shape, run.method.layout, like_inputs(module))

        def encode(tokens: torch.Tensor) -> torch.Tensor:
            return encoded(torch.from_numpy(run.task.inputs(model, tokens.numpy())))

        forward = on_inputs(module, encode, shape.per_position)
        chosen = run.method.record_layers or main_layers(
            module, forward, np.zeros((3, model.d), int)
        )
        layers = [name or ("" if OUTPUT in module._modules else OUTPUT) for name in chosen]
        if quantity == "dimension":
            for name, value in effective_dimension(
                module, run.grammar, layers, encode=encode
            ).items():
                yield Value("dimension", value, layer=name)
            return
        for x in layer_sensitivity(module, run.grammar, layers, encode=encode).itertuples():
            where = x.layer, int(x.level)
            yield Value("sensitivity", x.sensitivity, x.stderr, *where)
            if model.padded:
                yield Value("shift_sensitivity", x.shift_sensitivity, x.shift_stderr, *where)


def _own_values(function: OwnCode, found: Any) -> Iterator[Value]:
    named = found if isinstance(found, Mapping) else {function.name.partition(":")[2]: found}
    for name, value in named.items():
        try:
            yield Value(str(name), float(value.item() if hasattr(value, "item") else value))
        except (TypeError, ValueError, RuntimeError):
            raise InputError(
                f"{function} returned a {type(value).__name__}. Return a number, or a dict of them."
            ) from None

"""Learners that train a module with one of torch's optimisers: the transformers, and a user's."""

import copy
import inspect
import math
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from rhm_simulations.data.sampler import Sample
from rhm_simulations.learners.base import Fit, Problem
from rhm_simulations.learners.methods.descent import Descent
from rhm_simulations.learners.networks.architecture import MOMENTUM
from rhm_simulations.learners.options import UNSET, Depth, checked, choice, choice_or_code, keywords
from rhm_simulations.own_code import OwnCode
from rhm_simulations.precision import default_dtype
from rhm_simulations.shape import LAYOUTS, Shape
from rhm_theory.support.inputs import InputError, one_of

if TYPE_CHECKING:
    import torch

HEADS = 4
_RATES: dict[Any, float] = {"sgd": 0.05, "adam": 1e-3, "adamw": 1e-3}
_TRIAL_BATCH = 8
_TRIAL_STEPS = 4


class ModuleLearner(Descent):
    """`learning_rate` stays unset only for a user's optimiser, which has a rate of its own."""

    depth: Depth = UNSET
    """Blocks of a transformer. Your own function is given it."""
    optimiser: Annotated[str | OwnCode, checked(choice_or_code, options=_RATES)] = "adam"
    """sgd, adam (default), adamw, or your function that makes one."""
    layout: Annotated[str, choice(*LAYOUTS)] = "channels_last"
    """What your module takes: channels_last (default), channels_first or tokens."""

    def defaults(self) -> dict[str, Any]:
        usual = super().defaults()
        usual["learning_rate"] = _RATES.get(self.optimiser)
        if self.optimiser == "adamw":
            usual["weight_decay"] = 0.01  # torch's default
        return usual

    @property
    def shape(self) -> Shape:
        """To a module that takes tokens, an empty place is one more symbol."""
        shape = super().shape
        if self.layout == "tokens":
            return replace(shape, v=shape.v + shape.empty, empty=False)
        return shape

    def make_optimiser(self, module: "torch.nn.Module") -> "torch.optim.Optimizer":
        from torch import optim

        given = {"lr": self.learning_rate, "weight_decay": self.weight_decay}
        options: dict[str, Any] = {name: value for name, value in given.items() if value}
        weights = module.parameters()
        if isinstance(self.optimiser, OwnCode):
            made = self.optimiser(weights, **options)
            if not isinstance(made, optim.Optimizer):
                raise InputError(f"{self.optimiser} returned no torch optimiser. Return one.")
            return made
        options["fused"] = all(x.is_floating_point() for x in module.parameters())
        if self.optimiser == "sgd":
            return optim.SGD(weights, momentum=MOMENTUM, **options)
        options["decoupled_weight_decay"] = self.optimiser == "adamw"
        return optim.Adam(weights, capturable=self.captured, **options)

    def fit(self, problem: Problem) -> Fit:
        with self.torch_trainer(problem.seed) as trainer:
            return self.descend(trainer, problem)

    def trial(self) -> list[float] | None:
        """The loss of each step on one batch of random tokens, and then the logits, on the CPU."""
        if not any(isinstance(value, OwnCode) for _, value in self):
            return None
        shape = self.shape
        rng = np.random.default_rng(0)
        tokens = rng.integers(shape.v + shape.empty, size=(_TRIAL_BATCH, shape.d))
        labels = rng.integers(shape.n_outputs, size=tokens.shape[: 1 + shape.per_position])
        batch = Sample(tokens, labels)
        on_cpu = self.model_copy(update={"device": "cpu"})
        with default_dtype(self.dtype), on_cpu.torch_trainer(seed=0) as trainer:
            trainer.load(batch)
            whole = np.arange(_TRIAL_BATCH), np.array([0, _TRIAL_BATCH])
            losses = [trainer.steps(*whole, rate=1) for _ in range(_TRIAL_STEPS)]
            return [*losses, *trainer.logits(batch).ravel().tolist()]

    def memory(self, P: int) -> int:
        """A batch of inputs. What the module itself needs is not known."""
        return 4 * min(P, self.batch_size) * self.shape.d * self.shape.v

    def step_cost(self, batch: int) -> float:
        return (batch + 32) * self.shape.d


class Transformer(ModuleLearner):
    """A pre-norm transformer on one-hot inputs. Its attention is causal only if the task is."""

    name = "transformer"
    doublings = 3
    fixed = {"model", "layout"}  # noqa: RUF012

    def defaults(self) -> dict[str, Any]:
        usual = super().defaults()
        if self.optimiser in ("adam", "adamw"):
            usual["learning_rate"] = 3e-3
        v = max(level.v for level in self.model.levels)
        return usual | {"depth": max(2, self.model.L), "width": 16 * max(2, math.ceil(v / 4))}

    def check_options(self) -> None:
        super().check_options()
        if self.width % HEADS:
            raise InputError(f"The transformer has {HEADS} heads. Give a width that they divide.")

    @property
    def captured(self) -> bool:
        plain = self.layout == "channels_last" and not self.task.per_position
        return plain and self.device.startswith("cuda") and isinstance(self.optimiser, str)

    def build(self, seed: int) -> "torch.nn.Module":
        from rhm_simulations.learners.networks.transformer import PreNormTransformer

        causal = self.task.causal or self.layout == "tokens"
        return PreNormTransformer(self.shape, self.layout, self.width, self.depth, HEADS, causal)

    def fit(self, problem: Problem) -> Fit:
        from rhm_simulations.feeding import once_for_copies

        with self.torch_trainer(problem.seed) as trainer:
            if self.device == "cpu" and not self.task.per_position:
                trainer.forward = once_for_copies(trainer.forward)
            return self.descend(trainer, problem)

    def memory(self, P: int) -> int:
        d = self.shape.d
        rows = max(min(P, self.batch_size) * self.depth, 512) * d
        return 300 * self.depth * self.width**2 + 4 * rows * (24 * self.width + HEADS * d)

    def step_cost(self, batch: int) -> float:
        return super().step_cost(batch) * self.depth * self.width * (self.width + 64)


class GPT(Transformer):
    """The same on int64 tokens, and always causal."""

    name = "gpt"
    layout: str = "tokens"

    def check_model(self) -> None:
        super().check_model()
        if self.task.per_position and not self.task.causal:
            raise InputError(
                f'gpt sees no later token, which {self.task.goal} need. Give learner="transformer".'
            )


class OwnNetwork(ModuleLearner):
    """The module that ``network(shape, **arguments)`` builds."""

    name = "network"

    network: Annotated[OwnCode, checked(OwnCode.of)] = UNSET
    """Your function that builds a torch module, or MODULE:FUNCTION. This runs its code."""
    arguments: Annotated[dict[str, Any], checked(keywords)] = {}  # noqa: RUF012 (pydantic copies it)
    """Keyword arguments of that function, each as NAME=VALUE on the command line."""

    @property
    def dtype(self) -> str:
        return self.network.dtype

    def check_options(self) -> None:
        super().check_options()
        if not self.network:
            raise InputError('The learner "network" needs your function. Give network=build.')
        function = self.network.function
        if hasattr(function, "parameters") and not isinstance(function, type):
            raise InputError(
                "Each run needs a fresh network, and this one is built already. "
                "Give a function that builds it, such as network=lambda shape: MyNetwork(...)."
            )
        signature = inspect.signature(function)
        try:
            signature.bind(None, **self._keywords())
        except TypeError as error:
            known = [*signature.parameters, *OwnNetwork.model_fields][1:]
            for key in self.arguments:
                one_of(f"option, or argument of {self.network},", key, known)
            raise InputError(
                f"{self.network} cannot be called with a shape and {self._keywords()}: {error}. "
                "Make them agree."
            ) from None

    def _keywords(self) -> dict[str, Any]:
        sizes = {"width": self.width, "depth": self.depth}
        return self.arguments | {name: size for name, size in sizes.items() if size}

    def build(self, seed: int) -> "torch.nn.Module":
        from rhm_simulations.learners.networks import checks

        module = checks.fresh(lambda: self.network(self.shape, **copy.deepcopy(self._keywords())))
        checks.prepare(module, self.shape, self.layout, self.task.spare_logits)
        return module

    def fit(self, problem: Problem) -> Fit:
        """A causal network is checked with random weights first, and with its trained ones last."""
        from rhm_simulations.learners.networks.checks import check_causal

        with self.torch_trainer(problem.seed) as trainer:
            if self.task.causal:
                check_causal(trainer.module, redraw=True)
            fit = self.descend(trainer, problem)
            if self.task.causal:
                check_causal(trainer.module, redraw=False)
        return fit

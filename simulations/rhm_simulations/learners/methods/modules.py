"""Any torch module as a learner."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from rhm_simulations.learners.base import Fit, Problem
from rhm_simulations.learners.methods.descent import SGD, Descent
from rhm_simulations.learners.networks.architecture import MOMENTUM
from rhm_simulations.learners.training.loop import descend
from rhm_simulations.own_code import OwnCode
from rhm_simulations.precision import default_dtype
from rhm_simulations.shape import Shape
from rhm_simulations.wording import Stored
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array, InputError

if TYPE_CHECKING:
    import torch

_RATES = {"sgd": 0.05, "adam": 1e-3, "adamw": 1e-3}
_ADAMW_DECAY = 0.01  # torch's default
_OPTIMISERS = {"sgd": SGD, "adam": "Adam", "adamw": "AdamW"}


@dataclass(frozen=True, kw_only=True)
class ModuleLearner(Descent):
    """`learning_rate` is None only for a user's optimiser that has a rate of its own."""

    optimiser: str | OwnCode = "adam"
    learning_rate: float | None

    @classmethod
    def defaults(cls, model: Sizes, given: Mapping[str, Any]) -> dict[str, Any]:
        optimiser = given.get("optimiser", "adam")
        return super().defaults(model, given) | {
            "learning_rate": _RATES.get(optimiser),
            "weight_decay": _ADAMW_DECAY * (optimiser == "adamw"),
        }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.device == "torch":
            object.__setattr__(self, "device", "cpu")
        if self.optimiser == "adamw" and not self.weight_decay:  # which is Adam, and is stored so
            object.__setattr__(self, "optimiser", "adam")

    @abstractmethod
    def build(self, shape: Shape) -> "torch.nn.Module": ...

    def shape(self, model: Sizes) -> Shape:
        """To a module that takes tokens, an empty place is one more symbol."""
        shape = super().shape(model)
        if self.layout == "tokens":
            return replace(shape, v=shape.v + shape.empty, empty=False)
        return shape

    @classmethod
    def describe_inputs(cls, layout: str | None) -> str:
        if layout == "tokens":
            return "It was given the tokens as integers."
        return "Tokens were centred one-hot vectors of norm 1."

    def memory(self, shape: Shape, P: int) -> int:
        """A batch of inputs. What the module itself needs is not known."""
        return 4 * min(P, self.batch_size) * shape.d * shape.v

    def step_cost(self, shape: Shape, batch: int) -> float:
        return (batch + 32) * shape.d

    def fit(self, problem: Problem) -> Fit:
        from rhm_simulations.learners.training import autograd
        from rhm_simulations.learners.training.captured import CapturedTrainer

        device = autograd.torch_device(self.device)
        if self.captured:
            module = self._seeded(problem.shape, problem.seed).to(device)
            trainer = CapturedTrainer(module, self._optimiser(module, True), problem.shape, device)
            return descend(trainer, self.course(problem, 1.0), problem)
        with autograd.own_random_state(device, problem.seed):
            module = self._checked(problem.shape).to(device)
            optimiser = self._optimiser(module, False)
            eager = autograd.AutogradTrainer(
                module, optimiser, problem.shape, device, layout=self.layout
            )
            return descend(eager, self.course(problem, 1.0), problem)

    @classmethod
    def describe_training(cls, stored: Stored, validates: bool) -> Iterator[str]:
        own = "our own optimiser {optimiser} (code fingerprint {optimiser_code})"
        optimiser = own if "optimiser_code" in stored else _OPTIMISERS[stored.take("optimiser")]
        decay = " (weight decay {weight_decay})" * bool(stored.take("weight_decay"))
        rate = "{learning_rate}" if "learning_rate" in stored else "the optimiser's own value"
        return cls.describe_descent(stored, validates, optimiser + decay, rate)

    def load(self, shape: Shape, seed: int, arrays: Mapping[str, Array]) -> "torch.nn.Module":
        import torch

        from rhm_simulations.learners.training.autograd import taking_arrays

        module = self._seeded(shape, seed)
        module.load_state_dict({name: torch.from_numpy(x) for name, x in arrays.items()})
        return taking_arrays(module.eval())

    def _seeded(self, shape: Shape, seed: int) -> "torch.nn.Module":
        import torch

        from rhm_simulations.learners.training.autograd import own_random_state

        with own_random_state(torch.device("cpu"), seed), default_dtype(self.dtype):
            return self._checked(shape)

    def _checked(self, shape: Shape) -> "torch.nn.Module":
        from rhm_simulations.feeding import REMEMBERED
        from rhm_simulations.learners.networks.checks import check_output

        module = self.build(shape)
        check_output(module, shape, self.layout)
        if self.layout != "channels_last" or shape.per_position:
            vars(module)[REMEMBERED] = shape, self.layout
        return module

    def _optimiser(self, module: "torch.nn.Module", captured: bool) -> "torch.optim.Optimizer":
        import torch

        given = {"lr": self.learning_rate, "weight_decay": self.weight_decay}
        options: dict[str, Any] = {name: value for name, value in given.items() if value}
        if isinstance(self.optimiser, OwnCode):
            made = self.optimiser(module.parameters(), **options)
            if not isinstance(made, torch.optim.Optimizer):
                raise InputError(f"{self.optimiser} returned no torch optimiser. Return one.")
            return made
        options["fused"] = all(x.is_floating_point() for x in module.parameters())
        if self.optimiser == "sgd":
            return torch.optim.SGD(module.parameters(), momentum=MOMENTUM, **options)
        kind = torch.optim.Adam if self.optimiser == "adam" else torch.optim.AdamW
        return kind(module.parameters(), capturable=captured, **options)

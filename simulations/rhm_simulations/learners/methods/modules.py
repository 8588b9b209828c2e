"""Any torch module as a learner: a user's own, and the transformer that comes the same way."""

import copy
import inspect
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from rhm_simulations.learners.base import Fit, Problem
from rhm_simulations.learners.methods.descent import SGD, Descent
from rhm_simulations.learners.networks.architecture import MOMENTUM
from rhm_simulations.learners.training.loop import descend
from rhm_simulations.own_code import OwnCode
from rhm_simulations.precision import default_dtype
from rhm_simulations.shape import Shape
from rhm_simulations.wording import ASK, Stored
from rhm_theory.model import Model
from rhm_theory.support.inputs import Array, InputError, one_of

if TYPE_CHECKING:
    import torch

_RATES = {"sgd": 0.05, "adam": 1e-3, "adamw": 1e-3}
_ADAMW_DECAY = 0.01  # torch's default
HEADS = 4
_OPTIMISERS = {"sgd": SGD, "adam": "Adam", "adamw": "AdamW"}
_UNIT_TOKENS = "Tokens were centred one-hot vectors of norm 1."
_TRANSFORMER_RATE = 3e-3


@dataclass(frozen=True, kw_only=True)
class ModuleLearner(Descent):
    """`learning_rate` is None only for a user's optimiser that has a rate of its own."""

    optimiser: str | OwnCode = "adam"
    learning_rate: float | None

    @classmethod
    def defaults(cls, model: Model, given: Mapping[str, Any]) -> dict[str, Any]:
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
            eager = autograd.AutogradTrainer(module, optimiser, problem.shape, device)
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
        """The module, after one pass that shows its output's shape and sizes any lazy layers."""
        import torch

        from rhm_simulations.data.encoding import one_hot
        from rhm_simulations.learners.training.autograd import like_inputs

        module = self.build(shape)
        like = like_inputs(module)
        inputs = torch.from_numpy(one_hot([[0] * shape.d, [1] * shape.d], shape.v))
        with torch.no_grad():
            logits = module.eval()(inputs.to(like.device, like.dtype))
        if (found := getattr(logits, "shape", None)) != (2, shape.n_outputs):
            raise InputError(
                f"For inputs of shape {tuple(inputs.shape)}, the network returned "
                f"{f'the shape {tuple(found)}' if found is not None else type(logits).__name__}. "
                f"Return logits of shape (batch, shape.n_outputs) = (2, {shape.n_outputs})."
            )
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


@dataclass(frozen=True, kw_only=True)
class OwnNetwork(ModuleLearner):
    """`width` and `depth`, if they are given, go to the function with its other arguments."""

    name = "network"
    network: OwnCode
    arguments: Mapping[str, Any] = field(default_factory=dict)
    width: int | None = None
    depth: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_arguments(self.network.function, self.network.name, self._keywords())

    @classmethod
    def defaults(cls, model: Model, given: Mapping[str, Any]) -> dict[str, Any]:
        if "network" not in given:
            raise InputError('The learner "network" needs your function. Give network=build.')
        return super().defaults(model, given)

    def build(self, shape: Shape) -> "torch.nn.Module":
        """Weights that the function did not make are copied, so that no run trains another's."""
        from rhm_simulations.learners.networks.built import share_weights
        from rhm_simulations.learners.training.autograd import copied

        trial, module = self._trial(shape), self._called(shape)
        return copied(module) if share_weights(trial, module) else module

    def built(self, shape: Shape) -> dict[str, str]:
        from rhm_simulations.learners.networks.built import built_fingerprint

        first, second = self._trial(shape), self._trial(shape)
        return {"network_built": built_fingerprint(first, second, self.network.folder)}

    @property
    def dtype(self) -> str:
        return self.network.dtype

    def _trial(self, shape: Shape) -> "torch.nn.Module":
        """A build at a fixed seed. It comes first, so that no run's seed fills a user's cache."""
        import torch

        from rhm_simulations.learners.training.autograd import own_random_state

        with own_random_state(torch.device("cpu"), 0), default_dtype(self.dtype):
            return self._called(shape)

    def _called(self, shape: Shape) -> "torch.nn.Module":
        import torch

        module = self.network(shape, **copy.deepcopy(self._keywords()))
        if not isinstance(module, torch.nn.Module) or next(module.parameters(), None) is None:
            raise InputError(
                f"The network's function returned a {type(module).__name__} with no weights. "
                "Return a torch.nn.Module that has parameters."
            )
        return module

    @classmethod
    def describe(cls, stored: Stored, model: Model) -> Iterator[str]:
        stored.read |= {"network_built", "arguments_python"}  # which only tell runs apart
        yield (
            "The learner was our own PyTorch module, built by {network} (code fingerprint "
            f"{{network_code}}). {ASK}"
        )
        yield _UNIT_TOKENS

    def _keywords(self) -> dict[str, Any]:
        sizes = {"width": self.width, "depth": self.depth}
        return {**self.arguments, **{name: size for name, size in sizes.items() if size}}


@dataclass(frozen=True, kw_only=True)
class Transformer(ModuleLearner):
    name = "transformer"
    width: int
    depth: int

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % HEADS:
            raise InputError(f"The transformer has {HEADS} heads. Give a width that they divide.")

    @classmethod
    def defaults(cls, model: Model, given: Mapping[str, Any]) -> dict[str, Any]:
        usual = super().defaults(model, given)
        if given.get("optimiser", "adam") in ("adam", "adamw"):
            usual["learning_rate"] = _TRANSFORMER_RATE
        width = 16 * max(2, -(-max(level.v for level in model.levels) // 4))
        return usual | {"depth": max(2, model.L), "width": width}

    @property
    def captured(self) -> bool:
        return self.device.startswith("cuda") and isinstance(self.optimiser, str)

    def build(self, shape: Shape) -> "torch.nn.Module":
        from rhm_simulations.learners.networks.transformer import PreNormTransformer

        return PreNormTransformer(shape, self.width, self.depth, HEADS)

    @classmethod
    def describe(cls, stored: Stored, model: Model) -> Iterator[str]:
        yield (
            "The learner was a pre-norm transformer of depth {depth} and width {width}, with "
            f"learnt token and position embeddings. Each block had {HEADS} heads of unmasked "
            "attention and a ReLU perceptron of width $4H$, and the output was read from the last "
            "position."
        )
        yield _UNIT_TOKENS

    def memory(self, shape: Shape, P: int) -> int:
        rows = max(min(P, self.batch_size) * self.depth, 512) * shape.d
        return 300 * self.depth * self.width**2 + 4 * rows * (24 * self.width + HEADS * shape.d)

    def step_cost(self, shape: Shape, batch: int) -> float:
        return super().step_cost(shape, batch) * self.depth * self.width * (self.width + 64)


def _check_arguments(function: Callable[..., Any], name: str, keywords: Mapping[str, Any]) -> None:
    if hasattr(function, "parameters") and not isinstance(function, type):
        raise InputError(
            "Each run needs a fresh network, and this one is built already. "
            "Give a function that builds it, such as network=lambda shape: MyNetwork(...)."
        )
    signature = inspect.signature(function)
    try:
        signature.bind(None, **keywords)
    except TypeError as error:
        options = [x.name for x in fields(OwnNetwork)]
        for unknown in keywords.keys() - signature.parameters.keys() - set(options):
            one_of(
                f"option, or argument of {name},", unknown, [*signature.parameters, *options][1:]
            )
        call = ", ".join(["shape", *(f"{key}=..." for key in keywords)])
        raise InputError(
            f"{name} cannot be called with ({call}): {error}. Make them agree."
        ) from None

"""The matched CNN, and its relatives without weight sharing, locality or depth."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from rhm_simulations.learners.base import Fit, Problem
from rhm_simulations.learners.methods.descent import SGD, Descent
from rhm_simulations.learners.networks.architecture import MOMENTUM, Architecture
from rhm_simulations.learners.networks.weights import Weights
from rhm_simulations.learners.training.loop import descend
from rhm_simulations.shape import Shape
from rhm_simulations.wording import Stored
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array, InputError

if TYPE_CHECKING:
    import torch

    from rhm_simulations.learners.training.autograd import AutogradTrainer

LAZY_FROM = 10


@dataclass(frozen=True, kw_only=True)
class CNN(Descent):
    name = "cnn"
    layers: ClassVar[str] = "a convolutional network of $L$ ReLU layers (filter and stride $s$)"
    least_width: ClassVar[int] = 32
    local: ClassVar[bool] = True
    protocol: str = "quick"
    width: int
    learning_rate: float = 0.1
    input_scale: float
    engine: str
    output_scale: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.engine == "compiled" and self.device != "cpu":
            raise InputError("The compiled engine runs only on the device cpu. Leave engine out.")
        if self.device == "torch":  # the name that release 0.1 gave to that engine on the CPU
            object.__setattr__(self, "device", "cpu")

    @classmethod
    def defaults(cls, model: Sizes, given: Mapping[str, Any]) -> dict[str, Any]:
        paper = given.get("protocol") == "paper"
        return super().defaults(model, given) | {
            "width": max(_paper_width(model) if paper else _quick_width(model), cls.least_width),
            "input_scale": 1.0 if paper else math.sqrt(model.levels[-1].v),
            "engine": "compiled" if given.get("device", "cpu") == "cpu" else "torch",
            **({"stop_loss": 1e-3, "max_steps": 1_000_000} if paper else {}),
        }

    def check_model(self, model: Sizes) -> None:
        super().check_model(model)
        if self.task.per_position:
            raise InputError(
                f"The learner {self.name!r} sees the whole input, so it cannot predict "
                f'{self.task.goal}. Give learner="gpt", or a causal network of your own.'
            )
        if self.local:
            model.require_fixed(
                f"The learner {self.name!r}", 'Give learner="gpt", "transformer" or "mlp".'
            )

    def stored(self) -> dict[str, Any]:
        torch_on_cpu = (self.engine, self.device) == ("torch", "cpu")
        device = "torch" if torch_on_cpu else self.device
        return super().stored() | {"engine": None, "device": device}

    @property
    def captured(self) -> bool:
        return self.device.startswith("cuda")

    def architecture(self, shape: Shape) -> Architecture:
        net = Architecture.matched(shape, self.width, self.input_scale)
        return replace(net, output_scale=self.output_scale)

    def memory(self, shape: Shape, P: int) -> int:
        """The weights, their velocities and copies, and one batch's activations."""
        net = self.architecture(shape)
        return 16 * (net.size + min(P, self.batch_size) * sum(net.positions) * net.width)

    def typical_steps(self, shape: Shape, P: int) -> float:
        steps, model = super().typical_steps(shape, P), shape.model
        if self.protocol == "paper":  # most of its steps go to the last decade of the loss
            return max(
                2 * steps,
                model.levels[-1].rules / model.levels[-1].parents * (3700 if model.L < 4 else 830),
            )
        return steps

    def step_cost(self, shape: Shape, batch: int) -> float:
        net = self.architecture(shape)
        return batch * sum(n * i * o for n, (i, o) in zip(net.positions, net.shapes, strict=True))

    def fit(self, problem: Problem) -> Fit:
        net = self.architecture(problem.shape)
        rate = self.learning_rate * self.width / _slowing(self.output_scale or 1, len(net.shapes))
        course, decay = self.course(problem, rate, self.protocol), self.weight_decay / rate
        if self.engine == "compiled":
            from rhm_simulations.learners.compiled.tuned import TunedTrainer

            trainer = TunedTrainer(net, problem.seed, course.largest_batch, decay)
            return descend(trainer, course, problem)
        from rhm_simulations.learners.training.autograd import one_thread

        with one_thread(not self.captured):
            by_torch = torch_trainer(net, problem.shape, problem.seed, self.device, decay)
            return descend(by_torch, course, problem)

    @classmethod
    def describe(cls, stored: Stored, model: Sizes) -> Iterator[str]:
        yield (
            f"We trained {cls.layers}, with width {{width}}, no biases and a linear readout. "
            "Weights started standard normal; hidden sums were divided by $√fan-in$, the readout "
            "by $H$."
        )
        usual = math.isclose(stored.take("input_scale"), math.sqrt(model.levels[-1].v))
        yield f"Tokens were centred one-hot vectors of norm {'$√v$' if usual else '{input_scale}'}."
        if model.levels[-1].placement:
            yield (
                "Any filter was widened to its node's whole window, and for classification a "
                "fan-in counted no empty place."
            )
        if stored.take("output_scale"):
            yield (
                "The output was $α$ times the change of the network's function since "
                "initialisation, with {output_scale}."
            )

    @classmethod
    def describe_training(cls, stored: Stored, validates: bool) -> Iterator[str]:
        rate = "{learning_rate} $H$"
        if stored.take("output_scale"):
            rate += (
                f" $/ G$, where $G = α$ max$(1, α/{LAZY_FROM})$ from $α = 1$ on, and below that "
                "$α$ to the power of 2 over the number of weight layers"
            )
        yield from cls.describe_descent(stored, validates, SGD, rate, stored.take("protocol"))
        if stored.take("weight_decay"):
            yield (
                "As weight decay, each step took from each weight a share of {weight_decay} times "
                "the ratio of the current to the initial learning rate."
            )

    def load(self, shape: Shape, seed: int, arrays: Mapping[str, Array]) -> "torch.nn.Module":
        net = self.architecture(shape)
        hidden = (arrays[f"layers.{k}.weight"] for k in range(len(net.filters)))
        return Weights(net, seed, [*hidden, arrays["readout"]]).module()


@dataclass(frozen=True, kw_only=True)
class LCN(CNN):
    """The locally connected network: the matched CNN with its own filters at each position."""

    name = "lcn"
    layers = (
        "a locally connected network of $L$ ReLU layers (filter and stride $s$, separate weights "
        "at each position)"
    )

    def architecture(self, shape: Shape) -> Architecture:
        return replace(super().architecture(shape), shared=False)


@dataclass(frozen=True, kw_only=True)
class Shallow(CNN):
    name = "shallow"
    layers = "a network of one fully connected ReLU layer"
    least_width, local = 512, False

    def architecture(self, shape: Shape) -> Architecture:
        return super().architecture(shape).fully_connected(shape.d, 1)


@dataclass(frozen=True, kw_only=True)
class MLP(CNN):
    name = "mlp"
    layers = "a network of {depth} fully connected ReLU layers"
    least_width, local = 128, False
    depth: int

    @classmethod
    def defaults(cls, model: Sizes, given: Mapping[str, Any]) -> dict[str, Any]:
        return super().defaults(model, given) | {"depth": max(2, model.L)}

    def architecture(self, shape: Shape) -> Architecture:
        return super().architecture(shape).fully_connected(shape.d, self.depth)


def torch_trainer(
    net: Architecture, shape: Shape, seed: int, device: str, decay: float = 0
) -> "AutogradTrainer":
    """The trainer that takes the compiled one's steps by autograd."""
    import torch

    from rhm_simulations.learners.networks.patches import network_of
    from rhm_simulations.learners.training.autograd import AutogradTrainer, torch_device
    from rhm_simulations.learners.training.captured import CapturedTrainer

    place = torch_device(device)
    module, cuda = network_of(net, seed, net.initial_weights(seed)).to(place), place.type == "cuda"
    optimiser = torch.optim.SGD(module.parameters(), lr=1.0, momentum=MOMENTUM, fused=cuda)
    kind = CapturedTrainer if cuda else AutogradTrainer
    return kind(module, optimiser, shape, place, forward=module._logits, decay=decay)


def _slowing(alpha: float, layers: int) -> float:
    """What the rate is divided by at the output scale α: the curvature of the loss, relative to 1.

    A lazy network's curvature goes as α². Below α = 1 the weights must grow by α^(−1/layers) before
    the output is of order one, which leaves a curvature of α^(2/layers).
    """
    return float(alpha ** (2 / layers)) if alpha < 1 else alpha * max(1, alpha / LAZY_FROM)


def _paper_width(model: Sizes) -> int:
    return 4 * max(int(x.v**x.s) * x.places // x.s for x in model.levels)


def _quick_width(model: Sizes) -> int:
    """A channel for each rule of a level; in deep models, room to fit data below the threshold."""
    rules = max(x.rules * x.places // x.s for x in model.levels)
    paths = model.paths * model.levels[-1].layouts
    to_fit = min(3 * (model.L - 1) * math.isqrt(paths) // 4, _paper_width(model))
    return 16 * -(-max(rules, to_fit) // 16)  # whole cache lines

"""The built-in transformers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from rhm_simulations.learners.methods.modules import ModuleLearner
from rhm_simulations.shape import Shape
from rhm_simulations.wording import Stored
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import InputError

if TYPE_CHECKING:
    import torch

HEADS = 4
_TRANSFORMER_RATE = 3e-3


@dataclass(frozen=True, kw_only=True)
class Transformer(ModuleLearner):
    name = "transformer"
    attention: ClassVar[str] = "The attention was unmasked, and the last position gave the output."
    width: int
    depth: int

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % HEADS:
            raise InputError(f"The transformer has {HEADS} heads. Give a width that they divide.")

    @classmethod
    def defaults(cls, model: Sizes, given: Mapping[str, Any]) -> dict[str, Any]:
        usual = super().defaults(model, given)
        if given.get("optimiser", "adam") in ("adam", "adamw"):
            usual["learning_rate"] = _TRANSFORMER_RATE
        width = 16 * max(2, -(-max(level.v for level in model.levels) // 4))
        return usual | {"depth": max(2, model.L), "width": width}

    @property
    def captured(self) -> bool:
        plain = self.layout == "channels_last" and not self.task.per_position
        return plain and self.device.startswith("cuda") and isinstance(self.optimiser, str)

    def build(self, shape: Shape) -> "torch.nn.Module":
        from rhm_simulations.learners.networks.transformer import PreNormTransformer

        return PreNormTransformer(shape, self.width, self.depth, HEADS, shape.per_position)

    @classmethod
    def describe(cls, stored: Stored, model: Sizes) -> Iterator[str]:
        yield (
            "The learner was a pre-norm transformer of depth {depth} and width {width}, with "
            f"learnt token and position embeddings. Each block had {HEADS} heads of attention "
            f"and a ReLU perceptron of width $4H$."
        )
        yield "The attention was causal." if stored.per_position else cls.attention
        yield cls.describe_inputs(cls.layout)

    def memory(self, shape: Shape, P: int) -> int:
        rows = max(min(P, self.batch_size) * self.depth, 512) * shape.d
        return 300 * self.depth * self.width**2 + 4 * rows * (24 * self.width + HEADS * shape.d)

    def step_cost(self, shape: Shape, batch: int) -> float:
        return super().step_cost(shape, batch) * self.depth * self.width * (self.width + 64)


@dataclass(frozen=True, kw_only=True)
class GPT(Transformer):
    name = "gpt"
    attention = "The attention was causal, and a single output was read from the last token."
    layout: str = field(default="tokens", init=False)

    def build(self, shape: Shape) -> "torch.nn.Module":
        from rhm_simulations.learners.networks.transformer import CausalTransformer

        return CausalTransformer(shape, self.width, self.depth, HEADS)

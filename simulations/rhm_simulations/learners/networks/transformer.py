"""A small, standard pre-norm transformer."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, pad, scaled_dot_product_attention

from rhm_simulations.feeding import REMEMBERED
from rhm_simulations.shape import Shape
from rhm_theory.support.inputs import InputError

_EMBEDDING_SCALE = 0.3


class Block(nn.Module):
    """Self-attention, then a two-layer perceptron, each added to its input.

    If `only_last_is_read`, it leaves out the other positions' outputs while it trains.
    """

    only_last_is_read = False

    def __init__(self, width: int, heads: int, causal: bool) -> None:
        super().__init__()
        self.heads = heads
        self.causal = causal
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.perceptron = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.ReLU(),  # in place, it would make autograd copy the linear layer's output
            nn.Linear(4 * width, width),
        )

    def forward(self, x: Tensor) -> Any:
        parts = self.project(x).unflatten(-1, (3, self.heads, -1)).unbind(2)
        query, key, value = (part.transpose(1, 2) for part in parts)
        causal = self.causal
        if self.training and self.only_last_is_read:
            x = x[:, -1:]
            query = query[:, :, -1:]
            causal = False  # the last position sees every one
        attended = scaled_dot_product_attention(query, key, value, is_causal=causal)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        return x + self.perceptron(x)


class PreNormTransformer(nn.Module):
    """Learnt token and position embeddings, `depth` blocks, and a readout.

    It takes one-hot inputs or, in the layout "tokens", int64 tokens of any length up to d. It reads
    out a string's last position, or every one if the task has a label at each. The blocks are
    named "blocks.0", "blocks.1", ...
    """

    def __init__(
        self, shape: Shape, layout: str, width: int, depth: int, heads: int, causal: bool
    ) -> None:
        super().__init__()
        vars(self)[REMEMBERED] = shape, layout
        scale = _EMBEDDING_SCALE if layout == "tokens" else 1
        self.tokens = nn.Parameter(scale * torch.randn(shape.v, width))
        self.positions = nn.Parameter(scale * torch.randn(shape.d, width))
        blocks = [Block(width, heads, causal) for _ in range(depth)]
        blocks[-1].only_last_is_read = not (shape.per_position or shape.model.varying)
        self.blocks = nn.Sequential(*blocks)
        self.norm = nn.LayerNorm(width)
        self.readout = nn.Linear(width, shape.n_outputs)

    def forward(self, x: Tensor) -> Any:
        shape, layout = vars(self)[REMEMBERED]
        if layout != "tokens":
            states = self.blocks(x @ self.tokens + self.positions)
            return self.readout(self.norm(states if shape.per_position else states[:, -1]))
        if x.is_floating_point() or x.ndim != 2 or x.shape[1] > shape.d:
            raise InputError(
                f"The inputs have the shape {tuple(x.shape)}, and this network takes int64 tokens "
                f"of shape (batch, at most {shape.d}). Give it tokens[:, :-1]."
            )
        length = used = x.shape[1]
        last: int | Tensor = -1
        if shape.model.varying:
            last = (x != shape.v - 1).sum(dim=1) - 1
            if self.training:  # no loss counts what follows the longest string, and none sees it
                used = int(last.max()) + 1
        embedded = embedding(x[:, :used], self.tokens)
        states = self.blocks(embedded + self.positions[:used])
        if shape.per_position:
            return pad(self.readout(self.norm(states)), (0, 0, 0, length - used))
        return self.readout(self.norm(states[torch.arange(len(x)), last]))

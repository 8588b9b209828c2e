"""A small, standard pre-norm transformer."""

import torch
from torch import Tensor, nn

from rhm_simulations.shape import Shape


class Block(nn.Module):
    """Self-attention over all positions, then a two-layer perceptron, each added to its input."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Linear(width, width)
        self.perceptron = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = self.project(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(*parts.unbind())
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        out: Tensor = x + self.perceptron(x)
        return out


class PreNormTransformer(nn.Module):
    """Learnt token and position embeddings, `depth` blocks, and a readout of the last position.

    The blocks are named "blocks.0", "blocks.1", ...
    """

    def __init__(self, shape: Shape, width: int, depth: int, heads: int) -> None:
        super().__init__()
        self.tokens = nn.Parameter(torch.randn(shape.v, width))
        self.positions = nn.Parameter(torch.randn(shape.d, width))
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(depth)))
        self.norm = nn.LayerNorm(width)
        self.readout = nn.Linear(width, shape.n_outputs)

    def forward(self, x: Tensor) -> Tensor:
        states = self.blocks(torch.as_tensor(x) @ self.tokens + self.positions)
        logits: Tensor = self.readout(self.norm(states[:, -1]))
        return logits

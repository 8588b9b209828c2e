"""The usual ways to do the same work in torch."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

import rhm_simulations as sim
import rhm_theory as rhm

BATCH = 128


class StridedConvolutions(nn.Module):
    def __init__(self, model: rhm.Model, width: int) -> None:
        super().__init__()
        self.filters = nn.ParameterList(
            torch.randn(width, width if k else x.v, x.places)
            for k, x in enumerate(reversed(model.levels))
        )
        self.readout = nn.Parameter(torch.randn(width, model.n_classes))

    def forward(self, x: Tensor) -> Tensor:
        for weight in self.filters:
            _, channels, s = weight.shape
            x = torch.relu(nn.functional.conv1d(x, weight, stride=s) / (channels * s) ** 0.5)
        return x[..., 0] @ self.readout / len(self.readout)


class ReshapedLinears(nn.Module):
    def __init__(self, model: rhm.Model, width: int) -> None:
        super().__init__()
        sizes = [x.s * (width if k else x.v) for k, x in enumerate(reversed(model.levels))]
        self.linears = [nn.Linear(size, width, bias=False) for size in sizes]
        self.readout = nn.Linear(width, model.n_classes, bias=False)
        self.hidden = nn.ModuleList(self.linears)
        for weight in self.parameters():
            nn.init.normal_(weight)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.linears:
            x = torch.relu(layer(x.reshape(-1, layer.in_features)) / layer.in_features**0.5)
        logits: Tensor = self.readout(x) / self.readout.in_features
        return logits


class BatchedLinears(nn.Module):
    """A Linear layer for each position, as one batched product."""

    def __init__(self, model: rhm.Model, width: int) -> None:
        super().__init__()
        self.filters = nn.ParameterList(
            torch.randn(x.nodes, x.s * (width if k else x.v), width)
            for k, x in enumerate(reversed(model.levels))
        )
        self.readout = nn.Parameter(torch.randn(width, model.n_classes))

    def forward(self, x: Tensor) -> Tensor:
        for weight in self.filters:
            positions, fan_in, _ = weight.shape
            patches = x.reshape(len(x), positions, fan_in).transpose(0, 1)
            x = torch.relu(torch.bmm(patches, weight) / fan_in**0.5).transpose(0, 1)
        return x[:, 0] @ self.readout / len(self.readout)


def conv1d_epoch(model: rhm.Model, width: int, data: sim.Sample) -> Callable[[], None]:
    """Strided conv1d, fed by a shuffling DataLoader from a one-hot tensor."""
    x, y = _tensors(model, data)
    loader = DataLoader(TensorDataset(x.transpose(1, 2).contiguous(), y), BATCH, shuffle=True)
    return _epoch(StridedConvolutions(model, width), width, lambda: loader)


def linear_epoch(
    model: rhm.Model, width: int, data: sim.Sample, shared: bool = True
) -> Callable[[], None]:
    """Linear layers on reshaped tensors, with batches taken by indexing."""
    x, y = _tensors(model, data)

    def batches() -> Iterable[tuple[Tensor, Tensor]]:
        return ((x[rows], y[rows]) for rows in torch.randperm(len(y)).split(BATCH))

    return _epoch((ReshapedLinears if shared else BatchedLinears)(model, width), width, batches)


def indexing_sampler(grammar: rhm.Grammar, P: int) -> Tensor:
    """Level by level, with torch indexing."""
    symbols = torch.randint(grammar.model.n_classes, (P, 1))
    for table in map(torch.tensor, grammar.rules):
        symbols = table[symbols, torch.randint(table.shape[1], symbols.shape)].flatten(1)
    return symbols


def _tensors(model: rhm.Model, data: sim.Sample) -> tuple[Tensor, Tensor]:
    inputs = sim.one_hot(data.tokens, model.levels[-1].v, empty=model.padded)
    return torch.from_numpy(inputs), torch.from_numpy(data.labels)


def _epoch(
    network: nn.Module, width: int, batches: Callable[[], Iterable[tuple[Tensor, Tensor]]]
) -> Callable[[], None]:
    optimiser = torch.optim.SGD(network.parameters(), lr=0.1 * width, momentum=0.9)

    def epoch() -> None:
        for x, y in batches():
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(x), y).backward()
            optimiser.step()

    return epoch

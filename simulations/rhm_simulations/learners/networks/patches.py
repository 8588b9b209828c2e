"""The feed-forward networks as plain torch modules."""

import contextlib
import math
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from rhm_simulations.learners.networks.architecture import Architecture
from rhm_simulations.shape import Shape
from rhm_theory.grammars.sources import sizes_of
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array, InputError, real_number, whole_number
from rhm_theory.support.memory import require_memory


class PatchLayer(nn.Module):
    """A convolution whose filter equals its stride, then ReLU; on (batch, position, channel).

    A weight of shape (position, fan-in, width) gives each position its own filter.
    """

    scale: Tensor

    def __init__(self, weight: Array, scale: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.tensor(weight))
        self.register_buffer("scale", torch.tensor(scale))

    def forward(self, x: Tensor) -> Tensor:
        return _patch_layer(x, self.weight, self.scale)

    def extra_repr(self) -> str:
        return f"fan_in={self.weight.shape[-2]}, width={self.weight.shape[-1]}"


def _patch_layer(x: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
    patches = x.reshape(len(x), -1, weight.shape[-2])
    shared = weight.ndim == 2
    sums = patches @ weight if shared else (patches.transpose(0, 1) @ weight).transpose(0, 1)
    return torch.relu(sums * scale)


class Network(nn.Module):
    """Hidden layers "layers.0", "layers.1", ... and a readout divided by the width.

    It takes `one_hot` inputs of shape (batch, d, v), and returns logits.
    """

    def __init__(self, net: Architecture, weights: Sequence[Array]) -> None:
        super().__init__()
        self._net = net
        self.layers = nn.Sequential(*map(PatchLayer, weights[:-1], net.scales))
        self.readout = nn.Parameter(torch.tensor(weights[-1]))

    def forward(self, x: Tensor) -> Tensor:
        x = x if isinstance(x, Tensor) else torch.as_tensor(x).to(self.readout)
        _check_layout(x, math.prod(self._net.filters), self._net.v, self._net.n_outputs)
        return self._logits(x)

    def _logits(self, x: Tensor) -> Tensor:
        features: Tensor = self.layers(x)[:, 0]
        return features @ self.readout / len(self.readout)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *more: Any) -> None:
        """Release 0.1 saved no scales, so such a state dict keeps this network's own."""
        own = {f"{prefix}layers.{name}": x for name, x in self.layers.named_buffers()}
        unsaved = f"{prefix}readout" in state and not own.keys() & state.keys()
        if unsaved and self._net.input_scale == 1:
            warnings.warn(
                "This state dict does not hold its input scale, so 1 is kept. If the network was "
                "trained with the quick protocol, build it with input_scale=v**0.5.",
                stacklevel=2,
            )
        state.update(own if unsaved else {})
        super()._load_from_state_dict(state, prefix, *more)


class RescaledNetwork(Network):
    """α times the change of a `Network`'s output since it had the weights `initial`."""

    output_scale: Tensor

    def __init__(
        self, net: Architecture, weights: Sequence[Array], initial: Sequence[Array]
    ) -> None:
        super().__init__(net, weights)
        self.register_buffer("output_scale", torch.tensor(net.output_scale))
        for k, values in enumerate(initial):
            self.register_buffer(f"initial_{k}", torch.tensor(values))

    def _logits(self, x: Tensor) -> Tensor:
        before = x
        for k, scale in enumerate(self.layers.buffers()):
            before = _patch_layer(before, self.get_buffer(f"initial_{k}"), scale)
        before = before[:, 0] @ self.get_buffer(f"initial_{len(self.layers)}") / len(self.readout)
        return self.output_scale * (super()._logits(x) - before)


def network_of(net: Architecture, seed: int, weights: Sequence[Array]) -> Network:
    if net.output_scale is None:
        return Network(net, weights)
    return RescaledNetwork(net, weights, net.initial_weights(seed))


class MatchedCNN(Network):
    """The CNN matched to `model`: L ReLU layers of filter and stride s, and a linear readout.

    Weights start as N(0, 1), and each layer divides by √fan-in; the readout divides by `width`.
    It takes `one_hot` inputs of shape (batch, d, v), and multiplies them by `input_scale`, which
    its state dict holds. Its hidden layers are named "layers.0" to "layers.{L − 1}".
    """

    def __init__(self, model: Sizes, width: int, *, seed: int = 0, input_scale: float = 1) -> None:
        sizes_of(model).require_fixed("The matched CNN", 'Train learner="gpt" or "transformer".')
        scale = real_number("input_scale", input_scale, 0)
        net = Architecture.matched(Shape._of_classes(model), whole_number("width", width), scale)
        require_memory(8 * net.size, f"A network of width {width:,}", "Lower the width.")
        super().__init__(net, net.initial_weights(seed))


def _check_layout(x: Tensor, d: int, v: int, n_outputs: int) -> None:
    shape = tuple(x.shape[1:])
    swapped = shape == (v, d) and (v != d or _channels_first(x))
    if swapped or shape not in ((d, v), (d * v,)):
        fix = "x.transpose(1, 2)" if swapped else f"sim.one_hot(tokens, {v})"
        if tuple(x.shape) == (d, v):
            fix = "x[None], a batch of one"
        elif not swapped and n_outputs == v - 1:
            fix += f", after tokens[:, -1] = {v - 1} to hide the last token if it predicts that"
        raise InputError(
            f"The inputs have shape {tuple(x.shape)}{', with the symbols first' * swapped}, and "
            f"this network takes (batch, d, v) = (batch, {d}, {v}). Give it {fix}."
        )


def _channels_first(x: Tensor) -> bool:
    """Where v = d only the values can tell: one-hot vectors all have the same sum."""
    with contextlib.suppress(RuntimeError):  # under vmap or a trace there are no values to read
        by_rows, by_columns = (x.detach().sum(axis).float().std() for axis in (2, 1))
        return bool(by_rows > 0.1 > 100 * by_columns)
    return False

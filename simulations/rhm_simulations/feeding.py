"""Giving tokens to any torch module, and finding the logits in what it returns."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rhm_simulations.data.encoding import one_hot
from rhm_simulations.shape import Shape

REMEMBERED = "_rhm_input"
"""The attribute in which a learner's module holds its `Shape` and its layout."""


def like_inputs(module: nn.Module) -> Tensor:
    """A weight whose precision and device the module's inputs must have."""
    weights = (x for x in module.parameters() if x.is_floating_point() or x.is_complex())
    return next(weights, torch.zeros(0))


def on_tokens(module: nn.Module, shape: Shape, layout: str) -> Callable[[Tensor], Any]:
    """From int64 tokens on any device to the module's logits."""
    like = like_inputs(module)
    encode = encoder(shape, layout, like)
    forward = caller(module, shape.per_position)
    return lambda tokens: forward(encode(tokens.to(like.device)))


def encoder(shape: Shape, layout: str, like: Tensor) -> Callable[[Tensor], Tensor]:
    """From int64 tokens on the module's device to its input."""
    if layout == "tokens":
        return Tensor.contiguous
    symbols = torch.arange(shape.v + shape.empty)
    vectors = torch.from_numpy(one_hot(symbols, shape.v, empty=shape.empty)).to(like)
    if layout == "channels_first":
        return lambda tokens: nn.functional.embedding(tokens, vectors).mT.contiguous()
    return lambda tokens: nn.functional.embedding(tokens, vectors)


def caller(module: nn.Module, per_position: bool) -> Callable[[Tensor], Any]:
    """From the module's input to its logits.

    A module in the style of nanoGPT gives logits at every position only if it has `targets`.
    """
    scripted = isinstance(module, torch.jit.ScriptModule)
    if per_position and not scripted and "targets" in inspect.signature(module.forward).parameters:
        return lambda x: logits_in(module(x, targets=x.new_zeros(x.shape[:2], dtype=torch.int64)))
    return lambda x: logits_in(module(x))


def once_for_copies(forward: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """`forward`, computed once for each distinct input, since a small grammar repeats its strings.

    It must treat each input on its own, with no randomness.
    """

    def merged(x: Tensor) -> Tensor:
        rows = x.flatten(1).numpy()
        as_bytes = rows.view(f"V{rows[0].nbytes}").ravel()  # far quicker to sort than rows
        _, first, copies = np.unique(as_bytes, return_index=True, return_inverse=True)
        if len(first) > 0.9 * len(x):
            return forward(x)
        return forward(x[first])[copies]

    return merged


def logits_in(output: Any) -> Any:
    """The tensor itself, what is under `logits`, or the first item with an axis."""
    if hasattr(output, "logits"):
        return output.logits
    if isinstance(output, Mapping):
        return output.get("logits", logits_in(list(output.values())))
    if isinstance(output, tuple | list):
        return next((x for x in output if isinstance(x, Tensor) and x.ndim), output)
    return output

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
"""The attribute in which a trained module holds its `Shape` and its layout."""


def like_inputs(module: nn.Module) -> Tensor:
    """A weight whose precision and device the module's inputs must have."""
    weights = (x for x in module.parameters() if x.is_floating_point() or x.is_complex())
    return next(weights, torch.zeros(0))


def encoder(shape: Shape, layout: str, like: Tensor) -> Callable[[Tensor], Tensor]:
    """From int64 tokens on the module's device to its input."""
    if layout == "tokens":
        return lambda tokens: tokens.contiguous()
    symbols = np.arange(shape.v + shape.empty)
    vectors = torch.from_numpy(one_hot(symbols, shape.v, empty=shape.empty)).to(like)
    if layout == "channels_first":
        return lambda tokens: nn.functional.embedding(tokens, vectors).transpose(1, 2).contiguous()
    return lambda tokens: nn.functional.embedding(tokens, vectors)


def caller(module: nn.Module, per_position: bool) -> Callable[[Tensor], Any]:
    """From the module's input to its logits.

    A module in the style of nanoGPT gives logits at every position only if it has `targets`.
    """
    scripted = isinstance(module, torch.jit.ScriptModule)
    if per_position and not scripted and "targets" in inspect.signature(module.forward).parameters:
        return lambda x: logits_in(module(x, targets=x.new_zeros(x.shape[:2], dtype=torch.int64)))
    return lambda x: logits_in(module(x))


def logits_in(output: Any) -> Any:
    """The tensor itself, what is under `logits`, or the first item with an axis."""
    if hasattr(output, "logits"):
        return output.logits
    if isinstance(output, Mapping):
        return output.get("logits", logits_in(list(output.values())))
    if isinstance(output, tuple | list):
        return next((x for x in output if isinstance(x, Tensor) and x.ndim), output)
    return output

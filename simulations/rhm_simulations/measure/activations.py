"""Recording what the layers of a torch module put out, and leaving the module as it was."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rhm_simulations.feeding import REMEMBERED, caller, encoder, like_inputs, logits_in
from rhm_simulations.seeds import GLOBAL_GENERATORS
from rhm_simulations.shape import LAYOUTS, Shape
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array, InputError, index_below, one_of
from rhm_theory.support.memory import require_memory

Encoder = Callable[[Tensor], Tensor]
Selector = Callable[[str, Tensor], Tensor]
Forward = Callable[[Tensor], object]
"""Runs a module on one batch of inputs, which are still on the CPU and not yet encoded."""

_CHOICES = ", ".join(f"layout={name!r} for {shape}" for name, shape in LAYOUTS.items())
_BATCH = 256
OUTPUT = "output"
"""The name of the module's own output, unless it has a layer of that name. "" always is."""
SOFTMAX = "softmax"
"""The name of the output's probabilities, unless the module has a layer of that name."""


def on_inputs(module: nn.Module, encode: Encoder | None, per_position: bool = False) -> Forward:
    """Feed `module` on its own device. Unless `encode` made them, floats take its precision."""
    if not isinstance(module, nn.Module):
        raise InputError(
            f"A {type(module).__name__} is not a torch module. "
            "Give an nn.Module, such as run.network()."
        )
    like, call = like_inputs(module), caller(module, per_position)
    if encode is not None:
        return lambda batch: call(encode(batch).to(like.device))
    return lambda batch: call(
        batch.to(like) if batch.is_floating_point() else batch.to(like.device)
    )


def on_tokens(
    module: nn.Module, model: Sizes, layout: str | None, encode: Encoder | None
) -> Forward:
    """Feed `module` the tokens of `model`, in the named `layout` or through `encode`."""
    shape, trained = getattr(module, REMEMBERED, (Shape._of_classes(model), None))
    chosen = one_of("layout", layout or trained or "channels_last", LAYOUTS)
    forward, v = on_inputs(module, encode, shape.per_position or chosen == "tokens"), shape.v
    if encode is not None:
        if layout is not None:
            raise InputError("layout and encode both say how to make the input. Give only one.")
        return forward
    ours = type(module).__module__.startswith("rhm_simulations.")
    if layout is trained is None and v == model.d and not ours:
        warnings.warn(
            f"With v = d = {v}, a module that expects (batch, v, d) also accepts the (batch, d, v) "
            f"that it is given, and its results are then wrong. Give {_CHOICES}.",
            stacklevel=3,
        )
    encoded = encoder(shape, chosen, torch.zeros(0, dtype=torch.float32))

    def feed(batch: Tensor) -> object:
        batch = encoded(batch[:, : shape.d] if shape.per_position else batch)
        try:
            return forward(batch)
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, ValueError, IndexError, AssertionError) as error:
            raise InputError(
                f"The module failed on an input of shape {tuple(batch.shape)}, which is "
                f"layout={chosen!r}: {error}\nIf it expects another input, give {_CHOICES}, or "
                "your own encode function."
            ) from error

    return feed


def at_position(model: Sizes, position: int | None, layout: str | None) -> Selector | None:
    """Reads the vector of one token: its own, or that of the node above it in a coarser layer."""
    if position is None:
        return None
    if model.padded:
        raise InputError(
            "With empty places or padding a token has no fixed ancestor. Leave position out."
        )
    token, axis = index_below("position", position, model.d), 2 if layout == "channels_first" else 1

    def select(name: str, output: Tensor) -> Tensor:
        count = output.shape[axis] if output.ndim == 3 else 0
        index = token if count == model.d - 1 else token * count // model.d
        if not index < count or (model.d % count and count != model.d - 1):
            raise InputError(
                f"The layer {name!r} has the shape {tuple(output.shape)}, with no vector for token "
                f"{token}. Name a layer with one for each position. A causal model lacks the last."
            )
        return output.select(axis, index)

    return select


def activations(
    module: nn.Module,
    forward: Forward,
    layers: Sequence[str],
    inputs: Array | Tensor,
    select: Selector | None = None,
) -> dict[str, Array]:
    """Each named layer's outputs in evaluation mode, as float64 of shape (inputs, features)."""
    named = {OUTPUT: module, SOFTMAX: module, **dict(module.named_modules())}
    wanted = [layers] if isinstance(layers, str) else layers
    names = [
        name if name in named else one_of("layer", name, [*filter(None, named)]) for name in wanted
    ]
    calls: dict[str, list[Array]] = {name: [] for name in names}
    outputs: dict[str, list[Array]] = {name: [] for name in names}

    def keep(name: str, layer: nn.Module, _inputs: Any, output: Any) -> None:
        if isinstance(tensor := logits_in(output), Tensor) and tensor.ndim:
            tensor = _probabilities(tensor) if name == SOFTMAX and layer is module else tensor
            tensor = select(name, tensor) if select else tensor
            calls[name].append(tensor.reshape(len(tensor), -1).cpu().double().numpy().copy())

    with observing(module), ExitStack() as hooks:
        for name in outputs:
            hooks.callback(named[name].register_forward_hook(partial(keep, name)).remove)
        for index, batch in enumerate(torch.as_tensor(inputs).split(_BATCH)):
            forward(batch.clone())  # a module may work in place
            for name, made in calls.items():
                if [len(x) for x in made] != [len(batch)]:
                    raise InputError(
                        f"The layer {name!r} does not give one output for each input. Name a "
                        "layer that the forward pass calls once, and that returns a tensor with "
                        "the batch as its first axis."
                    )
                outputs[name].append(made.pop())
            if index == 0:
                features = sum(parts[0].shape[1] for parts in outputs.values())
                what = f"Recording {features:,} activations for each of {len(inputs):,} inputs"
                require_memory(32 * features * len(inputs), what, "Use fewer samples or layers.")
    return {name: np.concatenate(parts) for name, parts in outputs.items()}


def _probabilities(logits: Tensor) -> Tensor:
    if logits.ndim < 2 or logits.shape[-1] < 2:
        raise InputError(
            f"The output has the shape {tuple(logits.shape)}, and {SOFTMAX!r} needs a logit for "
            "each class on its last axis. Measure the output itself, or its sigmoid."
        )
    return logits.cpu().double().softmax(dim=-1)


def main_layers(module: nn.Module, forward: Forward, example: Array) -> list[str]:
    """The children, or their members if they are lists, that can be recorded; and the output."""

    def parts(owner: nn.Module, prefix: str) -> Iterator[str]:
        for name, child in owner.named_children():
            if isinstance(child, nn.Sequential | nn.ModuleList):
                yield from (f"{prefix}{name}.{part}" for part, _ in child.named_children())
            elif name == "transformer":  # where GPT-2 and its relatives keep all their layers
                yield from parts(child, f"{prefix}{name}.")
            else:
                yield prefix + name

    names = list(parts(module, ""))
    recordable = []
    for name in names:
        with suppress(InputError):
            activations(module, forward, [name], example)
            recordable.append(name)
    return [*recordable, "" if OUTPUT in names else OUTPUT]


@contextmanager
def observing(module: nn.Module) -> Iterator[None]:
    """Evaluation mode, after which weights, buffers, modes and torch's random state are restored.

    Evaluation mode alone is not enough: an embedding with `max_norm` rescales its weights, and a
    user's own layer may count its calls or draw noise.
    """
    with ExitStack() as undo:
        gpus = set()
        for part in module.modules():
            undo.callback(setattr, part, "training", part.training)
            own = [*part.named_parameters(recurse=False), *part.named_buffers(recurse=False)]
            for name, tensor in own:
                if tensor.is_cuda:
                    gpus.add(tensor.device.index)
                if not nn.parameter.is_lazy(tensor):
                    undo.callback(_restore, part, name, tensor, tensor.detach().clone())
        undo.callback(module.train, module.training)  # for modules that override `train`
        module.eval()
        with GLOBAL_GENERATORS, torch.random.fork_rng(devices=sorted(gpus)), torch.no_grad():
            yield


def _restore(part: nn.Module, name: str, tensor: Tensor, saved: Tensor) -> None:
    if getattr(part, name) is not tensor:
        setattr(part, name, tensor)
    if not torch.equal(tensor, saved):
        tensor.data.copy_(saved)

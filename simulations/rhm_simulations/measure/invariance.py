"""How the layers of any torch module respond to a change of synonyms."""

from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from rhm_simulations.data.sampler import sample
from rhm_simulations.data.swaps import Derivations
from rhm_simulations.measure.activations import (
    Encoder,
    activations,
    at_position,
    on_inputs,
    on_tokens,
)
from rhm_simulations.measure.means import ratio_of_means
from rhm_theory.feasibility import has_synonyms
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import (
    any_grammar,
)
from rhm_theory.support.inputs import Array, InputError, whole_number


def layer_sensitivity(
    module: nn.Module,
    grammar: AnyGrammar,
    layers: Sequence[str],
    *,
    levels: Sequence[int] | None = None,
    samples: int = 1000,
    seed: int = 0,
    encode: Encoder | None = None,
    layout: str | None = None,
    position: int | None = None,
) -> pd.DataFrame:
    """S(k, ℓ) = E |f_k(x) − f_k(swap_ℓ x)|² / E |f_k(x) − f_k(y)|², for independent x and y.

    swap_ℓ gives every node of level ℓ a different one of its rules. All other nodes keep their
    own choices. S is 0 for a layer that is invariant, and about 1 for one that is not at all.
    The module runs in evaluation mode, and is left as it was, as is torch's random state.

    Parameters
    ----------
    layers
        Names from ``module.named_modules()``. As in histories, "output" is the module's own
        output, unless a layer has that name; "" always is. A layer's output, or its logits or first
        item, must have the batch as its first axis. "softmax" is the softmax of the output over its
        last axis. Prefer it to the logits, which can change under a swap that leaves the prediction
        as it was.
    levels
        By default every level that has synonyms. Level 1 swaps the input patches.
    encode
        Turns int64 tokens of shape (batch, d) into the module's input. Give it where no
        `layout` fits.
    layout
        What the module takes: "channels_last", the default, is `one_hot` of shape (batch, d, v);
        "channels_first" is (batch, v, d), as for ``nn.Conv1d``; "tokens" is int64 (batch, d).
        With v = d the shapes cannot tell the first two apart, so leaving it out gives a warning.
        The network of a run remembers its own.
    position
        Read only this token's vector in each layer, and swap only this token's ancestor.

    Returns
    -------
    A row for each layer and level, with `sensitivity` and its `stderr`. For the sparse model,
    `shift_sensitivity` and `shift_stderr` are the same ratio when every node of the level keeps
    its rule, and moves its children to another layout of its window.
    """
    model = any_grammar(grammar).model
    if levels is None:
        levels = [k for k in range(1, model.L + 1) if has_synonyms(model.levels[-k])]
    drawn = Derivations(grammar, whole_number("samples", samples, 2), seed)
    forward, select = on_tokens(module, model, layout, encode), at_position(model, position, layout)
    record = partial(activations, module, forward, layers, select=select)
    original, rows = record(drawn.tokens()), []
    for level in levels:
        changes = [record(drawn.with_synonyms(level, position))]
        changes += [record(drawn.with_layouts(level))] if model.padded else []
        for name, x in original.items():
            unrelated = 2 * squared_change(x, x.mean(axis=0)) * len(x) / (len(x) - 1)
            ratios = (ratio_of_means(squared_change(x, y[name]), unrelated) for y in changes)
            rows.append((name, level, *chain(*ratios)))
    shifts = ["shift_sensitivity", "shift_stderr"] * model.padded
    return pd.DataFrame(rows, columns=["layer", "level", "sensitivity", "stderr", *shifts])


def swap_sensitivity(
    module: nn.Module,
    layers: Sequence[str],
    *,
    inputs: ArrayLike | Tensor,
    swapped: ArrayLike | Tensor,
    controls: ArrayLike | Tensor,
    encode: Encoder | None = None,
) -> pd.DataFrame:
    """S(k) = Σ_i |f_k(x_i) − f_k(swapped_i)|² / Σ_i |f_k(x_i) − f_k(control_i)|², on your data.

    This is `layer_sensitivity` with no grammar. S is 0 for a layer that ignores the swap, and 1
    for one that responds to it as much as to the control. It is NaN if no control changes the
    layer. The standard error takes the rows as independent.

    Parameters
    ----------
    layers
        As for `layer_sensitivity`.
    inputs, swapped, controls
        Arrays or tensors of one shape, with a row for each input. Row i of `swapped` is input i
        after a change that should not matter, and row i of `controls` is input i after a change
        of like size that should, or an unrelated input.
    encode
        Turns a batch of rows, as a tensor, into the module's input. By default the module gets
        the rows themselves.

    Returns
    -------
    A row for each layer, with `sensitivity` and its `stderr`.
    """
    given = [_rows("inputs", inputs), _rows("swapped", swapped), _rows("controls", controls)]
    shapes = [tuple(x.shape) for x in given]
    if len(set(shapes)) > 1 or not shapes[0] or shapes[0][0] < 2:
        raise InputError(
            "inputs, swapped and controls have shapes {}, {} and {}. Give all three the same "
            "shape, with a row for each of at least 2 inputs.".format(*shapes)
        )
    x, near, far = (activations(module, on_inputs(module, encode), layers, rows) for rows in given)
    ratios = [
        (k, *ratio_of_means(squared_change(x[k], near[k]), squared_change(x[k], far[k]))) for k in x
    ]
    return pd.DataFrame(ratios, columns=["layer", "sensitivity", "stderr"])


def effective_dimension(
    module: nn.Module,
    grammar: AnyGrammar,
    layers: Sequence[str],
    *,
    samples: int = 1000,
    seed: int = 0,
    encode: Encoder | None = None,
    layout: str | None = None,
) -> dict[str, float]:
    """Each layer's participation ratio, (tr Σ)² / tr Σ², where Σ is its output's covariance.

    It counts the directions that share the variance, and is reliable while it is well below
    `samples`. The arguments are those of `layer_sensitivity`.
    """
    count = whole_number("samples", samples, 2)
    varying = any_grammar(grammar).model.varying
    inputs = (
        sample(grammar, count, seed).tokens.astype(int)
        if varying
        else Derivations(grammar, count, seed).tokens()
    )
    forward, dimensions = on_tokens(module, grammar.model, layout, encode), {}
    for name, x in activations(module, forward, layers, inputs).items():
        x = x - x.mean(axis=0)
        gram = x.T @ x if x.shape[1] < len(x) else x @ x.T
        dimensions[name] = float(gram.trace() ** 2 / (gram**2).sum()) if gram.any() else 0.0
    return dimensions


def squared_change(before: Array, after: Array) -> Array:
    return np.asarray(((before - after) ** 2).sum(axis=1))


def _rows(name: str, values: ArrayLike | Tensor) -> Tensor:
    try:
        return values if isinstance(values, Tensor) else torch.from_numpy(np.array(values))
    except (TypeError, ValueError):
        raise InputError(
            f"{name} is not an array of numbers. Turn words into integers, and pad the rows to "
            "one length."
        ) from None

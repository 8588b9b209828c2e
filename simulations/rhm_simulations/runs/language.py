"""A causal model's strings, and its losses by position."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from rhm_simulations.data.sampler import sample
from rhm_simulations.seeds import derive_seed, generator
from rhm_simulations.shape import LAYOUTS
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import any_grammar
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array, InputError, one_of, real_number, whole_number
from rhm_theory.units import span

if TYPE_CHECKING:
    import pandas as pd
    import torch

_BATCH = 512


def generate(
    module: "torch.nn.Module",
    grammar: AnyGrammar,
    count: int = 1000,
    seed: int = 0,
    *,
    temperature: float = 1,
    layout: str | None = None,
) -> Array:
    """Strings of shape (count, d) from a causal module, for `rhm_theory.score_samples`.

    No network predicts the first token, so the grammar draws it. The module takes the first d − 1
    tokens, as int64 unless `layout` says otherwise, and is left as it was. Once a string of varying
    length has ended, padding follows.
    """
    import torch

    from rhm_simulations.feeding import REMEMBERED, caller, encoder, like_inputs
    from rhm_simulations.measure.activations import observing
    from rhm_simulations.tasks.registry import NEXT_TOKEN

    model, heat = any_grammar(grammar).model, real_number("temperature", temperature, 0)
    shape, trained = getattr(module, REMEMBERED, (NEXT_TOKEN.shape(model), "tokens"))
    like, call = like_inputs(module), caller(module, per_position=True)
    encoded = encoder(shape, one_of("layout", layout or trained, LAYOUTS), like)
    tokens = sample(grammar, whole_number("count", count), derive_seed(seed, "first")).tokens
    tokens, rng, end = tokens.astype(np.int64), generator(seed, "generated"), model.n_symbols - 1
    tokens[:, 1:] = end
    with observing(module):
        for rows in np.split(np.arange(len(tokens)), range(_BATCH, len(tokens), _BATCH)):
            for place in range(model.d - 1):
                if model.varying and not len(rows := rows[tokens[rows, place] != end]):
                    break
                logits = call(encoded(torch.from_numpy(tokens[rows, :-1]).to(like.device)))
                if getattr(logits, "shape", ())[:-1] != (len(rows), model.d - 1):
                    raise InputError(
                        'Only a causal model generates strings. Train with task="next_token".'
                    )
                own = logits[:, place, : model.n_symbols].double().cpu().numpy() / heat
                tokens[rows, place + 1] = (own + rng.gumbel(size=own.shape)).argmax(axis=1)
    return tokens


def losses_table(by_position: Mapping[str, Sequence[float | None]], model: Sizes) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(by_position, dtype=float)
    positions = range(1, len(table) + 1)
    if not model.varying:
        spans = [span(model.levels[k:]) for k in range(model.L + 1)]
        table.insert(0, "level", [sum(place % x == 0 for x in spans) for place in positions])
    table.insert(0, "position", positions)
    return table

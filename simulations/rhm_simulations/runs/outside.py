"""Runs on a user's own arrays, and scores for a user's own training loop."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rhm_simulations.data.sampler import Sample
from rhm_simulations.learners.base import Problem
from rhm_simulations.learners.settings import Learner, as_learner, method_of
from rhm_simulations.precision import default_dtype
from rhm_simulations.runs.training import Run, tested
from rhm_simulations.seeds import derive_seed, generator
from rhm_simulations.tasks.registry import NEXT_TOKEN
from rhm_theory.exact.inference.evidence import checked_tokens
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.sizes import Layers, Tier
from rhm_theory.support.inputs import Array, InputError, integer_array, whole_number
from rhm_theory.support.memory import require_memory

_NEED_A_GRAMMAR = ("task", "online", "record", "replace", "label_noise", "test_size")
_TEST_SHARE = 0.2


def train_on_arrays(
    tokens: ArrayLike,
    labels: ArrayLike,
    *,
    test: tuple[ArrayLike, ArrayLike] | None = None,
    s: int | Sequence[int] = 2,
    seed: int = 0,
    learner: str | Learner = "cnn",
    **options: Any,
) -> Run:
    """Train a learner to classify your own strings, with no grammar.

    The relative error is against always guessing the test set's commonest label.

    Parameters
    ----------
    tokens, labels
        Whole numbers from 0, of shapes (n, d) and (n,).
    test
        Other tokens and labels to test on. By default a random fifth of the rows is held out.
    s
        The size of a patch, of which d must be a power; or a size for each level, root first.
    learner, **options
        As for `train`, less the options that draw data or that record.
    """
    data, chosen = _checked(tokens, labels), as_learner(learner, options)
    for name in (x for x in _NEED_A_GRAMMAR if x in chosen.options()):
        raise InputError(f"{name} needs a grammar to draw from. Leave it out, or use train.")
    if test is None:
        order = generator(seed, "held out").permutation(len(data))
        held_out, data = (data[x] for x in np.split(order, [math.ceil(_TEST_SHARE * len(order))]))
    else:
        held_out = _checked(*test)
    model = _sizes(data, held_out, s)
    method = method_of(chosen, model)
    method.task.check(model)
    shape, seen = method.shape(model), data[: method.test_size]
    require_memory(
        method.memory(shape, len(data)), "This learner", "Lower its width, or use fewer rows."
    )
    with default_dtype(method.dtype):
        fit = method.fit(Problem(shape, len(data), data, derive_seed(seed, "network")))
        return replace(tested(fit, method, model, seen, held_out, lambda scores: {}), P=len(data))


def _checked(tokens: ArrayLike, labels: ArrayLike) -> Sample:
    x, y = integer_array("tokens", tokens), integer_array("labels", labels)
    if x.ndim != 2 or y.shape != x.shape[:1] or len(y) < 2 or not x.size:
        raise InputError(
            f"Tokens have shape {x.shape} and labels {y.shape}. Give (n, d) and (n,), with n ≥ 2."
        )
    if min(x.min(), y.min()) < 0 or max(x.max(), y.max()) >= 2**20:
        raise InputError("Tokens or labels lie outside 0 to 2^20. Number them from 0.")
    return Sample(np.ascontiguousarray(x, np.int32), y.astype(np.int64))


def _sizes(data: Sample, test: Sample, s: int | Sequence[int]) -> Layers:
    """Every level is taken to be as rich as the patches that were seen, which sets the widths."""
    d, given = data.tokens.shape[1], [whole_number("s", x, 2) for x in np.ravel(s)]
    sizes = given * round(math.log(d, given[0])) if np.ndim(s) == 0 else given
    if math.prod(sizes) != d or not sizes or test.tokens.shape[1] != d:
        raise InputError(
            f"Strings have {d} tokens and test strings {test.tokens.shape[1]}, which patches of "
            f"s = {s} do not tile. Give sizes whose product is {d}, root first, such as s=[{d}]."
        )
    v = max(2, 1 + int(max(data.tokens.max(), test.tokens.max())))
    prior = np.bincount(test.labels, minlength=data.labels.max() + 1) / len(test)
    m = -(-min(len(np.unique(data.tokens.reshape(-1, sizes[-1]), axis=0)), 1024) // v)
    parents = [len(prior)] + [v] * (len(sizes) - 1)
    tiers = (
        Tier(parents=n, v=v, rules=n * m, shortest=x, s=x)
        for n, x in zip(parents, sizes, strict=True)
    )
    return Layers(tuple(tiers), d, tuple(prior.tolist()), shares_tuples=False)


def score_logits(grammar: AnyGrammar, tokens: ArrayLike, logits: Any) -> Run:
    """Score a causal model of your own against the exact law of each next token.

    The result has the `test_loss`, `best_loss`, `level_losses` and `losses` of a run on the task
    "next_token", and the status "unknown".

    Parameters
    ----------
    tokens
        Fresh strings of the grammar, of shape (n, d).
    logits
        Row i predicts token i + 1. Their shape is (n, d − 1, v), or (n, d, v) with a last row that
        is not used. A model's whole output will do, if it has them under `logits`.
    """
    from rhm_simulations.feeding import logits_in

    strings, model = np.atleast_2d(checked_tokens(grammar, tokens, lowest=0)), grammar.model
    found = logits_in(logits) if not isinstance(logits, list | np.ndarray) else logits
    values: Array = np.asarray(found.detach().float().cpu() if hasattr(found, "detach") else found)
    n, width = strings.shape[0], strings.shape[-1]
    fits = values.ndim == 3 == strings.ndim + 1 and len(values) == n > 0
    if not (
        fits and 0 < width - 1 <= values.shape[1] <= width and values.shape[2] >= model.n_symbols
    ):
        raise InputError(
            f"The logits have shape {values.shape}. For tokens of shape {strings.shape}, give "
            f"({n}, {width - 1}, {model.n_symbols})."
        )
    if width < model.d and (strings[:, -1] != model.n_symbols - 1).any():
        raise InputError(
            "Some strings are cut short. Give at least one place of padding after each."
        )
    test = NEXT_TOKEN.examples(model, Sample(strings, np.zeros(n, np.int64)))
    scores = NEXT_TOKEN.scorer(grammar, test)(values[:, : width - 1])
    return Run("unknown", test_size=n, last_test_loss=scores["test_loss"], **scores, _model=model)

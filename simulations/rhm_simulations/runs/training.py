"""One run: draw the data, fit a learner, and test it."""

import math
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

import numpy as np

from rhm_simulations.data.sampler import Sample
from rhm_simulations.learners.base import Method, Problem, Trained
from rhm_simulations.learners.settings import Learner, as_learner, method_of
from rhm_simulations.learners.training.courses import cross_entropies
from rhm_simulations.precision import default_dtype
from rhm_simulations.runs.datasets import Examples, held_out_size
from rhm_simulations.runs.recording import Recorder, Row, history_table
from rhm_simulations.seeds import derive_seed
from rhm_simulations.store.spec import Scores
from rhm_theory.grammars.grammar import Grammar
from rhm_theory.grammars.sources import require_grammar
from rhm_theory.model import Model
from rhm_theory.support.inputs import Array, InputError, whole_number
from rhm_theory.support.memory import require_memory

if TYPE_CHECKING:
    import pandas as pd
    import torch

BLOWN_UP = 2
"""A final loss of this many times that of a uniform guess counts as divergence."""


@dataclass(frozen=True, repr=False)
class Run(Scores):
    """The outcome of `train`.

    Attributes
    ----------
    status
        "converged", "out_of_steps" or "diverged".
    test_error, relative_error
        The share of test inputs misclassified, and that over the error of a uniform guess. Both
        are None unless the run converged, so that an unfinished run cannot pass as a measurement.
    last_test_error, train_error
        The errors where the run stopped, whatever its status; the second on up to `test_size`
        training inputs, against the labels that it was given.
    train_loss
        The mean loss of the last epoch, for networks.
    test_loss, test_loss_stderr, last_test_loss
        For token prediction, the test cross-entropy in nats, if the run converged; its standard
        error; and the loss where the run stopped, whatever its status.
    best_loss, level_losses
        For token prediction, this grammar's exact floor, and its exact optima L_0 to L_L.
    """

    _network: Trained | None = field(default=None, compare=False)
    _examples: Examples | None = field(default=None, compare=False, kw_only=True)
    _history: list[Row] = field(default_factory=list, compare=False, kw_only=True)
    _history_code: dict[str, str] = field(default_factory=dict, compare=False, kw_only=True)

    @property
    def history(self) -> "pd.DataFrame":
        """What `record` asked for: a row for each step, quantity, layer and level."""
        if not self._history:
            raise InputError('Nothing was recorded. Train with record=["error"], for example.')
        return history_table(self._history)

    def network(self) -> "torch.nn.Module":
        """A copy of the trained network, on the CPU, which takes `one_hot` inputs.

        For token prediction the symbol v stands in the last place, so give it
        ``one_hot(tokens, v + 1)`` after ``tokens[:, -1] = v``. The tokens of `data` are so already.
        """
        if self._network is None:
            raise InputError("This learner has no network. Train one that has, such as cnn.")
        return self._network.module()

    def data(self) -> tuple[Sample, Sample]:
        """The training and the test examples, drawn again."""
        if self._examples is None or self._examples.method.online:
            raise InputError("An online run has no training set. Train without online.")
        return self._examples.training_and_test()

    def to_dict(self) -> dict[str, Any]:
        """The outcome as plain JSON values."""
        shown = (x.name for x in fields(Scores) if self.level_losses or not x.kw_only)
        return {name: getattr(self, name) for name in shown}

    def __repr__(self) -> str:
        names = (
            ("test_loss", "best_loss") if self.level_losses else ("test_error", "relative_error")
        )
        scores = (f"{name}={x:.4g}" for name in names if (x := getattr(self, name)) is not None)
        return f"Run({', '.join([f'status={self.status!r}', f'steps={self.steps}', *scores])})"


def train(
    grammar: Grammar,
    P: int,
    seed: int = 0,
    *,
    learner: str | Learner = "cnn",
    data_seed: int | None = None,
    network_seed: int | None = None,
    **options: Any,
) -> Run:
    """Train a learner on P inputs, and test it on others.

    Parameters
    ----------
    seed
        Gives `data_seed` and `network_seed`, unless they are set. The latter also orders batches.
    learner, **options
        A `Learner`, or its name and options, such as ``width=128``, ``network=build``,
        ``task="token"`` or ``record=["error"]``.
    """
    model = require_grammar(grammar).model
    P, method = whole_number("P", P), method_of(as_learner(learner, options), model)
    data_seed = derive_seed(seed, "data") if data_seed is None else data_seed
    network_seed = derive_seed(seed, "network") if network_seed is None else network_seed
    return run_of(Examples(grammar, P, method, data_seed), network_seed)


def run_of(examples: Examples, network_seed: int) -> Run:
    with default_dtype(examples.method.dtype):
        return _run_of(examples, network_seed)


def _run_of(examples: Examples, network_seed: int) -> Run:
    grammar, method, task = examples.grammar, examples.method, examples.method.task
    check_run(grammar.model, examples.P, method)
    data, test = examples.training_and_test()
    seen, scorer = data[: method.test_size], task.scorer(grammar, test)
    recorder = Recorder(grammar, method, seen, test, scorer)
    fit = method.fit(
        Problem(
            task.shape(grammar.model),
            examples.P,
            data,
            whole_number("network_seed", network_seed, 0),
            blocks=examples.blocks if method.online else None,
            validation=examples.validation() if method.validates else None,
            observer=recorder,
        )
    )
    scores, on_seen = fit.scores(test), fit.scores(seen)
    status = fit.status
    if status == "converged" and method.has_network and _blown_up(scores, on_seen, seen):
        status = "diverged"
    converged = status == "converged"
    error, more = float(np.mean(scores.argmax(axis=1) != test.labels)), scorer(scores)
    loss = more.pop("test_loss", None)
    mistakes = None if method.online else on_seen.argmax(axis=1) != seen.labels
    return Run(
        status=status,
        steps=fit.steps,
        test_error=error if converged else None,
        relative_error=error / task.chance(grammar.model) if converged else None,
        last_test_error=error,
        train_error=None if mistakes is None else float(mistakes.mean()),
        train_loss=fit.train_loss,
        test_size=len(test),
        test_loss=loss if converged else None,
        last_test_loss=loss,
        **more,
        _network=fit.network,
        _examples=examples,
        _history=recorder.rows,
        _history_code=recorder.code,
    )


def _blown_up(on_test: Array, on_seen: Array, seen: Sample) -> bool:
    """A course sees each loss before its step, so the last step can still wreck the network.

    It is wrecked if it has no finite output, has lost every unit, or does far worse than a uniform
    guess on inputs like those it was trained on.
    """
    if not np.isfinite(on_test).all() or not on_test.any():
        return True
    return not cross_entropies(on_seen, seen).mean() < BLOWN_UP * math.log(on_test.shape[-1])


def check_run(model: Model, P: int, method: Method) -> None:
    """Refuse a run that cannot be made, before any work."""
    method.task.check(model)
    require_memory(
        run_memory(model, P, method),
        f"Training {method.name} on P = {P:,} inputs of d = {model.d:,} tokens",
        "Lower P or L" + (", or the width." if hasattr(method, "width") else "."),
    )


def run_memory(model: Model, P: int, method: Method) -> int:
    """Roughly the bytes of a run's data and learner."""
    task = method.task
    held = method.held_inputs(P) + held_out_size(model, P, method) * (1 + method.validates)
    return method.memory(task.shape(model), P) + 32 * held * model.d

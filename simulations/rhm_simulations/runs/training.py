"""One run: draw the data, fit a learner, and test it."""

import math
import sys
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import rhm_theory as rhm
from rhm_simulations.data.sampler import Sample
from rhm_simulations.learners.base import Fit, Method, Problem, Trained
from rhm_simulations.learners.settings import Learner, as_learner, lists_options, method_of
from rhm_simulations.learners.training.scores import cross_entropies, mistakes
from rhm_simulations.precision import default_dtype
from rhm_simulations.runs.datasets import Examples, held_out_size
from rhm_simulations.runs.language import generate, losses_table
from rhm_simulations.runs.recording import Recorder, Report, Row, history_table
from rhm_simulations.seeds import derive_seed
from rhm_simulations.store.spec import Scores
from rhm_simulations.tasks.base import Scorer
from rhm_simulations.workers.progress import training_lines
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import any_grammar
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import Array, InputError, whole_number
from rhm_theory.support.memory import require_memory
from rhm_theory.support.reprs import as_html

if TYPE_CHECKING:
    import pandas as pd
    import torch

    from rhm_theory.exact.inference.scoring import SampleScores

_RARE = ("best_loss_stderr", "by_position", "best_error", "best_error_stderr")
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
    best_error, best_error_stderr
        Where the class is ambiguous, the best possible error on the test inputs. The relative
        error is then (error − best) / (chance − best), where chance guesses the likeliest class.
    last_test_error, train_error
        The errors where the run stopped, whatever its status; the second on up to `test_size`
        training inputs, against the labels that it was given.
    train_loss
        The mean loss of the last epoch, for networks.
    test_loss, test_loss_stderr, last_test_loss
        For token prediction, the test cross-entropy in nats, if the run converged; its standard
        error; and the loss where the run stopped, whatever its status.
    best_loss, level_losses
        For token prediction, this grammar's exact floor, and its exact optima L_0 to L_L. For
        next tokens they are means over the positions from 1 on, as the test loss is.
    best_loss_stderr
        The standard error of a floor that had to be sampled. The test loss shares that error.
    by_position
        For next tokens, the columns of `losses`.
    grammar, P
        What it was trained on, and on how many inputs. A run on your own arrays has no grammar.
    """

    grammar: AnyGrammar | None = field(default=None, compare=False, kw_only=True)
    P: int | None = field(default=None, compare=False, kw_only=True)
    _network_seed: int | None = field(default=None, compare=False, kw_only=True)
    _network: Trained | None = field(default=None, compare=False)
    _examples: Examples | None = field(default=None, compare=False, kw_only=True)
    _model: Sizes | None = field(default=None, compare=False, kw_only=True)
    _history: list[Row] = field(default_factory=list, compare=False, kw_only=True)
    _history_code: dict[str, str] = field(default_factory=dict, compare=False, kw_only=True)

    @property
    def history(self) -> "pd.DataFrame":
        """What `record` asked for: a row for each step, quantity, layer and level."""
        if not self._history:
            raise InputError('Nothing was recorded. Train with record=["error"], for example.')
        return history_table(self._history)

    @property
    def losses(self) -> "pd.DataFrame":
        """For next tokens, a row for each `position` from 1, with its `loss` and its `floor`.

        On a fixed tree, `level` is where a token meets the one before it, and `floor_k` is the
        best loss that uses only the tokens under its ancestor of level k. Where lengths vary, a
        row is the mean over the test strings that reach so far.
        """
        if self.by_position is None or self._model is None:
            raise InputError('Only task="next_token" has a loss at each position.')
        return losses_table(self.by_position, self._model)

    def generate(self, count: int = 1000, seed: int = 0, *, temperature: float = 1) -> Array:
        """Strings from a network that was trained on next tokens. See `generate`."""
        return generate(
            self.network(), self._causal().grammar, count, seed, temperature=temperature
        )

    def score_samples(self, count: int = 1000, seed: int = 0) -> "SampleScores":
        """`rhm_theory.score_samples` of generated strings, with the training set if it has one."""
        examples, training = self._causal(), None
        if not examples.method.online:
            data, symbols = self.data()[0], examples.grammar.model.n_symbols
            last = data.labels[:, -1] % symbols  # which turns −1 into padding
            training = np.column_stack([data.tokens, last])
        return rhm.score_samples(examples.grammar, self.generate(count, seed), training)

    def _causal(self) -> Examples:
        if self._examples is None or not self._examples.method.task.per_position:
            raise InputError('Only a causal model generates strings. Train with task="next_token".')
        return self._examples

    def network(self) -> "torch.nn.Module":
        """A copy of the trained network, on the CPU, which takes `one_hot` inputs.

        "gpt" takes int64 tokens, and your own network what its `layout` says.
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
        shown = (
            x.name
            for x in fields(Scores)
            if x.name not in _RARE and (self.level_losses or not x.kw_only)
        )
        values = {name: getattr(self, name) for name in shown}
        return values | {name: x for name in _RARE if (x := getattr(self, name)) is not None}

    def __repr__(self) -> str:
        names = (
            ("test_loss", "best_loss") if self.level_losses else ("test_error", "relative_error")
        )
        scores = (f"{name}={x:.4g}" for name in names if (x := getattr(self, name)) is not None)
        return f"Run({', '.join([f'status={self.status!r}', f'steps={self.steps}', *scores])})"

    def _repr_html_(self) -> str:
        import pandas as pd

        facts = {"grammar": self.grammar and repr(self.grammar), "P": self.P, **self.to_dict()}
        shown = {k: x for k, x in facts.items() if x is not None and not isinstance(x, list | dict)}
        return as_html(self, pd.DataFrame([shown]))


@lists_options
def train(
    grammar: AnyGrammar,
    P: int,
    seed: int = 0,
    *,
    learner: str | Learner = "cnn",
    data_seed: int | None = None,
    network_seed: int | None = None,
    progress: bool = False,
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
    progress
        Show the step and the training loss on standard error, every few seconds.
    """
    model = any_grammar(grammar).model
    P, method = whole_number("P", P), method_of(as_learner(learner, options), model)
    data_seed = derive_seed(seed, "data") if data_seed is None else data_seed
    network_seed = derive_seed(seed, "network") if network_seed is None else network_seed
    report = training_lines() if progress else None
    run = run_of(Examples(grammar, P, method, data_seed), network_seed, report)
    if progress:
        print(f"Finished: {run!r}", file=sys.stderr, flush=True)
    return run


def run_of(examples: Examples, network_seed: int, report: Report | None = None) -> Run:
    with default_dtype(examples.method.dtype):
        return _run_of(examples, network_seed, report)


def _run_of(examples: Examples, network_seed: int, report: Report | None) -> Run:
    grammar, method, task = examples.grammar, examples.method, examples.method.task
    check_run(grammar.model, examples.P, method)
    data, test = examples.training_and_test()
    seen, scorer = data[: method.test_size], task.scorer(grammar, test)
    recorder = Recorder(grammar, method, seen, test, scorer, report)
    fit = method.fit(
        Problem(
            method.shape(grammar.model),
            examples.P,
            data,
            whole_number("network_seed", network_seed, 0),
            blocks=examples.blocks if method.online else None,
            validation=examples.validation() if method.validates else None,
            observer=recorder,
        )
    )
    run = tested(fit, method, grammar.model, seen, test, scorer)
    run = replace(run, grammar=grammar, P=examples.P, _network_seed=network_seed)
    return replace(run, _examples=examples, _history=recorder.rows, _history_code=recorder.code)


def tested(
    fit: Fit, method: Method, model: Sizes, seen: Sample, test: Sample, scorer: Scorer
) -> Run:
    scores, on_seen, status = fit.scores(test), fit.scores(seen), fit.status
    if status == "converged" and method.has_network and _blown_up(scores, on_seen, seen):
        status = "diverged"
    more, converged = scorer(scores), status == "converged"
    error, loss = (
        float(more.pop("error", mistakes(scores, test)).mean()),
        more.pop("test_loss", None),
    )
    best = more.get("best_error", 0)
    return Run(
        status=status,
        steps=fit.steps,
        test_error=error if converged else None,
        relative_error=(error - best) / (method.task.chance(model) - best) if converged else None,
        last_test_error=error,
        train_error=None if method.online else float(mistakes(on_seen, seen).mean()),
        train_loss=fit.train_loss,
        test_size=len(test),
        test_loss=loss if converged else None,
        last_test_loss=loss,
        **more,
        _network=fit.network,
        _model=model,
    )


def _blown_up(on_test: Array, on_seen: Array, seen: Sample) -> bool:
    """A course sees each loss before its step, so the last step can still wreck the network.

    It is wrecked if it has no finite output, has lost every unit, or does far worse than a uniform
    guess on inputs like those it was trained on.
    """
    if not np.isfinite(on_test).all() or not on_test.any():
        return True
    return not cross_entropies(on_seen, seen).mean() < BLOWN_UP * math.log(on_test.shape[-1])


def check_run(model: Sizes, P: int, method: Method) -> None:
    """Refuse a run that cannot be made, before any work."""
    method.task.check(model)
    require_memory(
        run_memory(model, P, method),
        f"Training {method.name} on P = {P:,} inputs of d = {model.d:,} tokens",
        "Lower P or L" + (", or the width." if hasattr(method, "width") else "."),
    )


def run_memory(model: Sizes, P: int, method: Method) -> int:
    """Roughly the bytes of a run's data and learner."""
    shape = method.shape(model)
    scored = 48 * method.test_size * model.d * shape.n_outputs * shape.per_position
    held = method.held_inputs(P) + held_out_size(model, P, method) * (1 + method.validates)
    return method.memory(shape, P) + 32 * held * model.d + scored

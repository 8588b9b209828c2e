"""The one training loop, with its stopping rules and their learning rates."""

import bisect
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from rhm_simulations.data.sampler import Sample
from rhm_simulations.learners.base import Problem, Trainer
from rhm_simulations.learners.training.scores import cross_entropies
from rhm_simulations.seeds import generator
from rhm_theory.support.inputs import Array

BLOCK_STEPS = 256
"""How many steps' worth of inputs an online run holds at a time."""
ANNEALING_EPOCHS = 100
MOST_HALVINGS = 3
RATE_CUTS = 2
_EXPLODED_LOSS = 1e4
_COLLAPSED_STEPS = 2000
_LEAST_CHECK_STEPS = 5
_LEAST_GAIN = 1e-4  # nats: where contexts decide the token, the loss creeps down for ever


def patience(batches: int) -> int:
    """The steps with no new lowest loss that make a stall: 3 epochs, and at least 200."""
    return max(200, 3 * batches)


def equal_batches(size: int, batch_size: int) -> Array:
    """The edges of the batches. A last batch of a few samples would take a long, noisy step."""
    batches = math.ceil(size / batch_size)
    return np.arange(batches + 1) * size // batches


@dataclass
class Schedule:
    """What the training loss decides, where an epoch has `batches` steps.

    `chance` is the loss of a uniform guess.
    """

    chance: float
    batches: int
    anneals: bool = False
    lowest = math.inf
    epoch = stalls = stalled_epochs = epochs_at_chance = 0
    diverged = False

    @property
    def factor(self) -> float:
        """The next epoch's rate, over the first's: a cosine, or a half for each stall."""
        if self.anneals:
            return 0.55 + 0.45 * math.cos(math.pi * min(1, self.epoch / ANNEALING_EPOCHS))
        return 0.5 ** min(self.stalls, MOST_HALVINGS)

    def record(self, loss: float) -> None:
        """Take note of an epoch's mean loss."""
        self.epoch += 1
        if self.lowest < 0.8 * self.chance:  # every run starts on a plateau, which is no stall
            self.stalled_epochs = 0 if loss < self.lowest else self.stalled_epochs + 1
            self.epochs_at_chance = 0 if loss < 0.95 * self.chance else self.epochs_at_chance + 1
        self.lowest = min(self.lowest, loss)
        # While a network memorises, the steps' own noise can hold the loss up and kill its units.
        if self.stalled_epochs * self.batches >= patience(self.batches):
            self.stalls += 1
            self.stalled_epochs = 0
        # A spike can switch off every ReLU. The loss then returns to chance, and stays there.
        collapsed = self.epochs_at_chance * self.batches > _COLLAPSED_STEPS
        self.diverged = collapsed or not loss < _EXPLODED_LOSS


@dataclass
class Loop:
    """Each `train_` method is a stopping rule, which returns the run's status and sets its `loss`.

    `step` and `inputs` count the steps so far, and the inputs that they took.
    """

    trainer: Trainer
    problem: Problem
    batch_size: int
    max_steps: int
    rate: float
    chance: float
    step = inputs = 0
    loss = math.nan

    def train_until_fitted(self, stop_loss: float, anneals: bool, decays: bool) -> str:
        """Until the mean training loss of a whole epoch is at most `stop_loss`.

        Under weight decay the loss has a floor, which may lie above that. So a run that `decays`
        also ends at the stall after its last halving.
        """
        schedule = Schedule(self.chance, math.ceil(self.problem.P / self.batch_size), anneals)
        for order, edges in self._epochs():
            self.loss = self._take_steps(order, edges, schedule.factor) / edges[-1]
            schedule.record(self.loss)
            if schedule.diverged:
                return "diverged"
            settled = decays and schedule.stalls > MOST_HALVINGS
            if edges[-1] == len(order) and (self.loss <= stop_loss or settled):
                return "converged"
        return "out_of_steps"

    def train_to_the_end(self) -> str:
        """All of `max_steps` at one rate, however the network overfits."""
        for order, edges in self._epochs():
            self.loss = self._take_steps(order, edges) / edges[-1]
            if not self.loss < _EXPLODED_LOSS:
                return "diverged"
        return "converged"

    def train_online(self, blocks: Callable[[int], Iterator[Sample]]) -> str:
        """One step on each batch of fresh inputs."""
        schedule = Schedule(self.chance, BLOCK_STEPS)
        for block in blocks(BLOCK_STEPS * self.batch_size):
            self.trainer.load(block)
            size = len(block)
            edges = equal_batches(size, self.batch_size)
            steps = len(edges) - 1
            # The last few inputs make a small batch, whose step must not be as long as the others.
            share = size / (steps * self.batch_size)
            self.loss = self._take_steps(np.arange(size), edges, schedule.factor * share) / size
            schedule.record(self.loss)
            # The block's mean would dilute the loss of one step that exploded.
            if schedule.diverged or self.loss * steps > _EXPLODED_LOSS:
                return "diverged"
        return "converged"

    def train_until_stalled(self, validation: Sample) -> str:
        """Until the validation loss stops falling. The run ends with the weights of its lowest.

        At each stall it goes back to those, and divides its rate by 4. The last stall ends it. The
        wait for the first grows with the run, to outlast the plateaus between the loss's steps. It
        is twice as long if the examples are redrawn, since the loss then falls slowly and noisily.
        A network that neither generalises nor fits its training set is still on its first plateau.
        That is no stall: the run waits, and if nothing comes it has not converged.

        The steps at which it validates decide the result, so they must stay as they are for stored
        runs. Time is saved by giving the network each distinct input only once.
        """
        _, first, copies = np.unique(
            validation.tokens, axis=0, return_index=True, return_inverse=True
        )
        distinct = validation[first]
        batches = math.ceil(self.problem.P / self.batch_size)
        least_wait = patience(batches)
        share = 1 if self.problem.redraw else 0.5
        best = self.trainer.snapshot()
        lowest = math.inf
        improved_at = cuts = 0
        left_plateau = False
        status = "out_of_steps"
        for train_loss in self._stretches(longest=least_wait // 3):
            loss = cross_entropies(self.trainer.logits(distinct)[copies.ravel()], validation).mean()
            # An explosion can switch off every unit, which leaves a validation loss of ln v.
            if not (loss < _EXPLODED_LOSS and train_loss < _EXPLODED_LOSS):
                status = "diverged"
                break
            left_plateau |= loss < self.chance - 0.005 or train_loss < 0.95 * self.chance
            if not left_plateau and self.step >= 50 * least_wait:
                break
            wait = least_wait if cuts else max(least_wait, min(share * improved_at, 1000 * batches))
            if loss < lowest - _LEAST_GAIN:
                best = self.trainer.snapshot()
                lowest = loss
                improved_at = self.step
                self.loss = train_loss
            elif left_plateau and self.step - improved_at >= wait:
                if cuts == RATE_CUTS:
                    status = "converged"
                    break
                self.trainer.restore(best)
                self.rate /= 4
                cuts += 1
                improved_at = self.step
        self.trainer.restore(best)
        return status

    def _stretches(self, longest: int) -> Iterator[float]:
        """Train on, and yield the mean loss whenever the run has grown by a tenth."""
        due = _LEAST_CHECK_STEPS
        summed_loss = 0.0
        inputs_before = 0
        for order, edges in self._epochs():
            while len(edges) > 1:
                count = due - self.step
                summed_loss += self._take_steps(order, edges[: count + 1])
                edges = edges[count:]
                if self.step == min(due, self.max_steps):
                    yield summed_loss / (self.inputs - inputs_before)
                    due += max(_LEAST_CHECK_STEPS, min(longest, self.step // 10))
                    summed_loss = 0.0
                    inputs_before = self.inputs

    def _epochs(self) -> Iterator[tuple[Array, Array]]:
        """The order and the edges of each pass over the training set, up to `max_steps`."""
        problem = self.problem
        self.trainer.load(problem.data)
        edges = equal_batches(problem.P, self.batch_size)
        rng = generator(problem.seed, "batches")
        while self.step < self.max_steps:
            if problem.redraw and self.step:
                self.trainer.load(problem.redraw(self.step))
            yield rng.permutation(problem.P), edges[: self.max_steps - self.step + 1]

    def _take_steps(self, order: Array, edges: Array, factor: float = 1) -> float:
        """As `Trainer.steps` at `factor` times the rate, but pausing for the observer to look."""
        observer = self.problem.observer
        size = edges[-1] - edges[0]
        summed_loss = 0.0
        while len(edges) > 1:
            count = len(edges) - 1
            later = bisect.bisect(observer.steps, self.step)
            if later and observer.steps[later - 1] == self.step:
                observer.look(self.trainer, self.step, self.inputs)
            if later < len(observer.steps):
                count = min(count, observer.steps[later] - self.step)
            summed_loss += self.trainer.steps(order, edges[: count + 1], self.rate * factor)
            self.step += count
            self.inputs += int(edges[count] - edges[0])
            edges = edges[count:]
        observer.report(self.step, self.inputs, summed_loss / size)
        return summed_loss

"""The one training loop."""

import math

from rhm_simulations.learners.base import Fit, Problem
from rhm_simulations.learners.training.courses import Course, Trainer


def descend(trainer: Trainer, course: Course, problem: Problem) -> Fit:
    """Follow the course to its end, pausing wherever the observer wants to look."""
    try:
        return _followed(trainer, course, problem)
    finally:
        trainer.finish()


def _followed(trainer: Trainer, course: Course, problem: Problem) -> Fit:
    observer, step, inputs = problem.observer, 0, 0
    for order, edges, rate in course.stretches(trainer):
        total, before = 0.0, inputs
        while len(edges) > 1:
            if observer.next_step(step) == step:
                observer.look(trainer, step, inputs)
            count = int(min(len(edges) - 1, observer.next_step(step + 1) - step))
            total += trainer.steps(order, edges[: count + 1], rate)
            step, inputs = step + count, inputs + int(edges[count] - edges[0])
            edges = edges[count:]
        course.summed_loss = total
        observer.passed(step, inputs, total / max(1, inputs - before))
    course.finish(trainer)
    observer.look(trainer, step, inputs)
    loss = float(course.loss) if math.isfinite(course.loss) else None
    return Fit(trainer.logits, course.status, step, loss, trainer.snapshot())

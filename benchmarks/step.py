"""A training step (batch 128, one thread) against two torch baselines and against BLAS."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

import rhm_simulations as sim
import rhm_theory as rhm
from benchmarks.baselines import BATCH, conv1d_epoch, linear_epoch
from benchmarks.timing import medians
from rhm_simulations.learners.compiled.tuned import TunedTrainer
from rhm_simulations.learners.networks.architecture import Architecture
from rhm_simulations.tasks.registry import CLASS, TASKS

_ROUNDS, _SQUARE = 25, 1024


class StepTimes(NamedTuple):
    """Seconds a step, and rates in operations a second."""

    tuned: float
    conv1d: float
    linear: float
    tuned_rate: float
    product_rate: float
    lcn: float
    batched_linear: float
    token: float


def step_times(model: rhm.Model, width: int) -> StepTimes:
    torch.set_num_threads(1)
    steps = 7680 // width  # long enough that the first, with cold caches, does not count
    data = sim.sample(rhm.Grammar.random(model), steps * BATCH)
    rng, edges, trainers = np.random.default_rng(0), np.arange(steps + 1) * BATCH, []

    def epoch(task: str, shared: bool) -> Callable[[], object]:
        matched = Architecture.matched(TASKS[task].shape(model), width, 1.0)
        trainers.append(trainer := TunedTrainer(replace(matched, shared=shared), 0, BATCH))
        trainer.load(TASKS[task].examples(model, data))
        return lambda: trainer.steps(rng.permutation(len(data)), edges, 0.1 * width)

    a, b, c = rng.random((3, _SQUARE, _SQUARE), np.float32)
    with threadpool_limits(1):
        *epochs, product = medians(
            epoch("class", True),
            conv1d_epoch(model, width, data),
            linear_epoch(model, width, data),
            epoch("class", False),
            linear_epoch(model, width, data, shared=False),
            epoch("token", True),
            lambda: np.matmul(a, b, out=c),
            rounds=_ROUNDS,
        )
    tuned, conv1d, linear, *others = (time / steps for time in epochs)
    trainer, net = trainers[0], trainers[0].net
    # Only the matrix products that the step performs: three a layer, of two operations an entry.
    table = trainer.table_rows / (steps * (_ROUNDS + 1)) * width * net.shapes[1][1]
    dense = BATCH * sum(
        n * i * o for n, (i, o) in zip(net.positions[2:], net.shapes[2:], strict=True)
    )
    rates = 6 * (table + dense) / tuned, 2 * _SQUARE**3 / product
    return StepTimes(tuned, conv1d, linear, *rates, *others)


def sparse_step_times(model: rhm.Model, width: int) -> list[float]:
    """Of the compiled trainer and of conv1d."""
    torch.set_num_threads(1)
    steps, rng = 8, np.random.default_rng(0)
    data = sim.sample(rhm.Grammar.random(model), steps * BATCH)
    trainer = TunedTrainer(Architecture.matched(CLASS.shape(model), width, 1.0), 0, BATCH)
    trainer.load(data)
    edges = np.arange(steps + 1) * BATCH
    with threadpool_limits(1):
        epochs = medians(
            lambda: trainer.steps(rng.permutation(len(data)), edges, 0.1 * width),
            conv1d_epoch(model, width, data),
            rounds=9,
        )
    return [time / steps for time in epochs]


def main() -> None:
    for s, L, sparsity, width in ((2, 2, 1, 256), (2, 3, 1, 128), (3, 2, 2, 128)):
        model = rhm.Model(v=8, m=8, s=s, L=L, sparsity=sparsity)
        tuned, conv1d = sparse_step_times(model, width)
        print(f"{model}, width {width}: tuned {tuned * 1e3:.2f} ms, conv1d {conv1d / tuned:.1f}x")
    for v, L, width in ((8, 2, 256), (8, 3, 256), (4, 3, 64)):
        x = step_times(rhm.Model(v=v, m=v, L=L), width)
        print(
            f"v = m = {v}, L = {L}, width {width}: tuned {x.tuned * 1e3:.3f} ms, "
            f"conv1d {x.conv1d * 1e3:.2f} ms ({x.conv1d / x.tuned:.1f}x), "
            f"Linear {x.linear * 1e3:.2f} ms ({x.linear / x.tuned:.1f}x); "
            f"{x.tuned_rate / x.product_rate:.0%} of {x.product_rate / 1e9:.1f} GFLOP/s\n"
            f"  LCN {x.lcn * 1e3:.3f} ms, batched Linear {x.batched_linear * 1e3:.2f} ms "
            f"({x.batched_linear / x.lcn:.1f}x); a token step takes {x.token / x.tuned:.2f} of a "
            "classification step"
        )

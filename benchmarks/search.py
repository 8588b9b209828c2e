"""A threshold on 10 grammars, against a grid of 10 sizes by 10 grammars trained with conv1d.

The grid's time is extrapolated: conv1d's measured step time, times the real step counts of the
paper protocol at the 10 sizes on one grammar, times 10 grammars, shared perfectly by 2 cores.
"""

import json
import time

import numpy as np

import rhm_simulations as sim
import rhm_theory as rhm
from benchmarks.protocols import searched
from benchmarks.step import step_times
from benchmarks.timing import STORE, rhm_command

MODEL, GRAMMARS, CORES = rhm.Model(v=6, m=6, L=3), 10, 2
GRID = {
    "models": MODEL.to_dict(),
    "learners": {"protocol": "paper"},
    "sizes": {"times_asymptotic": np.geomspace(0.5, 10, 10).tolist()},
}


def main() -> None:
    grid, paper = sim.sweep(GRID, STORE).runs, searched(MODEL, protocol="paper")
    print("steps by size:", dict(zip(grid["P"], grid["steps"].tolist(), strict=True)))
    step = step_times(MODEL, int(grid["width"][0]))
    usual = step.conv1d * grid["steps"].sum() * GRAMMARS / CORES

    start = time.perf_counter()
    command = f"threshold -v 6 -m 6 -L 3 --grammars {GRAMMARS} --workers {CORES} --json"
    ours = json.loads(rhm_command(*command.split()))
    elapsed = time.perf_counter() - start

    gain, by_step, by_search = (
        usual / elapsed,
        step.conv1d / step.tuned,
        len(grid) * GRAMMARS / ours["runs"],
    )
    print(
        f"conv1d step {step.conv1d * 1e3:.1f} ms, tuned, at that width, {step.tuned * 1e3:.2f} ms"
    )
    print(f"the usual way {usual / 3600:.1f} h, rhm threshold {elapsed:.1f} s: {gain:.0f}x")
    print(
        f"step {by_step:.1f}x, search {by_search:.1f}x, protocol {gain / by_step / by_search:.0f}x"
    )
    print(f"thresholds: {ours['threshold']:.0f}, and {paper.threshold:.0f} by the paper protocol")

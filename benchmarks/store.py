"""Resuming and loading a folder of many real runs, as it grows."""

import tempfile
from functools import partial

import rhm_simulations as sim
from benchmarks.timing import medians


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for runs in (5000, 10_000, 20_000):
            spec = {
                "models": {"v": 4, "m": 2, "L": 2},
                "learners": ["clustering"],
                "sizes": list(range(1, 21)),
                "grammars": runs // 20,
            }
            assert sim.sweep(spec, folder).total == runs
            resume, load = medians(
                partial(sim.sweep, spec, folder), partial(sim.load_runs, folder), rounds=3
            )
            print(f"{runs:,} runs: resume {resume:.2f} s, load {load:.2f} s")

"""This checkout against the last release, from the git history, taking turns in one run."""

import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import seconds

RELEASE = "2f9fdaa"
_TRAIN = "-m rhm_cli train -v 8 -m 4 -L 3 -P 1000"
_STEP = """
import statistics, time, rhm_simulations as sim, rhm_theory as rhm
def timed(grammar, width, steps):
    start = time.perf_counter()
    sim.train(grammar, 200 if grammar.model.L == 2 else 2560, width=width, max_steps=steps,
              stop_loss=1e-30, test_size=1)
    return time.perf_counter() - start
for v, L, width, steps in (8, 2, 256, 600), (8, 3, 256, 200), (4, 3, 64, 3000):
    grammar = rhm.Grammar.random(rhm.Model(v=v, m=v, L=L))
    print(statistics.median(timed(grammar, width, steps) for _ in range(5)))
"""
_THEORY = """
import statistics, timeit, numpy as np, rhm_simulations as sim, rhm_theory as rhm
model = rhm.Model(v=16, m=4, L=5)
grammar = rhm.Grammar.random(model)
tokens = sim.sample(grammar, 10**4).tokens
mask = np.random.default_rng(0).random(tokens.shape) < 0.25
for work in (lambda: [rhm.signal(rhm.Grammar.random(model, k)) for k in range(100)],
             lambda: [rhm.signal(model) for _ in range(1000)],
             lambda: rhm.posterior(grammar, tokens, mask=mask)):
    print(statistics.median(timeit.repeat(work, number=1, repeat=5)))
"""
_STORE = """
import statistics, sys, timeit, rhm_simulations as sim
spec = {"models": {"v": 4, "m": 2, "L": 2}, "learners": ["clustering"],
        "sizes": list(range(1, 21)), "grammars": 250}
sim.sweep(spec, sys.argv[1])
for work in lambda: sim.sweep(spec, sys.argv[1]), lambda: sim.load_runs(sys.argv[1]):
    print(statistics.median(timeit.repeat(work, "gc.enable()", number=1, repeat=3)))
"""


def _python(tree: Path, arguments: list[str], cache: Path | None = None) -> list[str]:
    """What Python prints, with the packages of `tree`. With no `cache`, numba's is empty."""
    paths = os.pathsep.join(str(tree / x) for x in ("", "simulations", "validation"))
    with tempfile.TemporaryDirectory() as empty:
        variables = {**os.environ, "PYTHONPATH": paths, "NUMBA_CACHE_DIR": str(cache or empty)}
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=empty, env=variables, capture_output=True, check=True)
    return done.stdout.decode().split()


def _report(name: str, old: list[float], new: list[float]) -> None:
    before, now = statistics.median(old), statistics.median(new)
    print(f"{name}: release {before:.3g} s, now {now:.3g} s ({before / now:.2f}x)", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        old, new = Path(folder), Path(__file__).parents[1]
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=new)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        trees = {old: old / "old cache", new: old / "new cache"}

        def cold(name: str, arguments: dict[Path, str], rounds: int) -> None:
            calls = [partial(_python, tree, arguments[tree].split()) for tree in trees]
            times = [[seconds(call) for call in calls] for _ in range(rounds)]
            _report(name, *map(list, zip(*times, strict=True)))

        def warm(names: list[str], script: str) -> None:
            found: dict[Path, list[list[str]]] = {tree: [] for tree in trees}
            for tree, cache in [*trees.items()] * 5:
                found[tree].append(_python(tree, ["-c", script, str(cache / "runs")], cache))
            for k, name in enumerate(names):
                _report(name, *([float(x[k]) for x in found[tree]] for tree in trees))

        warm([f"Training with step {k}" for k in (1, 2, 3)], _STEP)
        warm(["The signal of 100 grammars", "1000 mean signals", "10^4 posteriors"], _THEORY)
        warm(["Resuming 5000 runs", "Loading them"], _STORE)
        cold("A first rhm train", dict.fromkeys(trees, _TRAIN), 5)
        cold("The demo, from an empty cache", dict.fromkeys(trees, "-m rhm_cli validate"), 1)

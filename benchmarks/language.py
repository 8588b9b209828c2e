"""How soon `gpt` nears its floor on one core, and what the stream costs beside its step."""

import sys
import time
from itertools import islice

import rhm_simulations as sim
import rhm_theory as rhm
from benchmarks.timing import medians, peak_bytes

_INPUTS, _BATCHES = 150_000, 5000
_STREAMING = """
import itertools, sys, rhm_simulations as sim, rhm_theory as rhm
grammar = rhm.Grammar.random(rhm.Model(v=8, m=2, L=3))
for _ in itertools.islice(sim.stream(grammar), int(sys.argv[1])):
    pass
"""


def main() -> None:
    grammar, start = rhm.Grammar.random(rhm.Model(v=8, m=2, L=3)), time.perf_counter()
    run = sim.train(grammar, _INPUTS, task="next_token", learner="gpt", online=True)
    taken = time.perf_counter() - start
    assert run.test_loss and run.best_loss and run.steps
    print(f"gpt: {run.test_loss - run.best_loss:.4f} nats above its floor after {taken:.0f} s")
    (streaming,) = medians(lambda: sum(1 for _ in islice(sim.stream(grammar), _BATCHES)))
    print(f"the stream takes {streaming / _BATCHES / (taken / run.steps):.2%} of a step")
    for batches in (10**3, 10**5):
        peak = peak_bytes([sys.executable, "-c", _STREAMING, str(batches)])
        print(f"{batches:,} batches: {peak / 2**20:.0f} MiB")

"""The thresholds of co-occurrence and EM, and the CPU time of one run of each."""

import statistics
import time

from threadpoolctl import threadpool_limits

import rhm_simulations as sim
import rhm_theory as rhm


def _report(learner: str, model: rhm.Model, P: int) -> None:
    found = sim.threshold(model, learner=learner, tolerance=1.2, workers=0)
    times = []
    for seed in range(3):
        grammar, start = rhm.Grammar.random(model, seed), time.process_time()
        sim.train(grammar, P, learner=learner)
        times.append(time.process_time() - start)
    print(f"{learner}, {model}: {found}; {statistics.median(times):.2f} s at P = {P}", flush=True)


def main() -> None:
    with threadpool_limits(1):
        for L in range(3, 7):
            _report("cooccurrence", rhm.Model(v=16, m=8, L=L), 4000)
        _report("em", rhm.Model(v=8, m=4, L=3), 300)

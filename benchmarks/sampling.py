"""10^6 inputs at v = 16, m = 8, L = 5, against level-by-level torch indexing."""

import torch

import rhm_simulations as sim
import rhm_theory as rhm
from benchmarks.baselines import indexing_sampler
from benchmarks.timing import medians


def main() -> None:
    torch.set_num_threads(1)
    grammar, small = (
        rhm.Grammar.random(rhm.Model(v=v, m=m, L=L)) for v, m, L in ((16, 8, 5), (6, 6, 3))
    )
    baseline, one, two, everything = medians(
        lambda: indexing_sampler(grammar, 10**6),
        lambda: sim.sample(grammar, 10**6, threads=1),
        lambda: sim.sample(grammar, 10**6, threads=2),
        lambda: sim.sample(small, small.model.p_max, replace=False, threads=1),
    )
    print(
        f"torch {baseline:.3f} s, one thread {one:.3f} s ({baseline / one:.1f}x), two {two:.3f} s"
    )
    print(f"all {small.model.p_max:,} inputs of {small.model}: {everything:.3f} s")

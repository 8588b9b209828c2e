"""10^6 inputs at v = 16, m = 8, L = 5, against level-by-level torch indexing."""

from functools import partial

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
    others = [
        rhm.LayeredGrammar.random(rhm.Family("ambiguous", v=16, m=8, L=5, rho=0.2)),
        rhm.LayeredGrammar.random(rhm.Family("unequal", v=16, m=8, L=5)),
        rhm.LayeredGrammar.random(rhm.Family("varying", v=16, m2=4, m3=16, L=4)),
        rhm.Grammar.random(rhm.Model(v=16, m=8, L=3, sparsity=1)),
    ]
    count = 200_000
    usual, *times = medians(*(partial(sim.sample, x, count, threads=1) for x in (grammar, *others)))
    for other, time in zip(others, times, strict=True):
        lengths = sim.sample(other, 1000).lengths
        tokens = other.model.d if lengths is None else lengths.mean()
        ratio = time / tokens / (usual / grammar.model.d)
        print(f"{other.model}: {ratio:.2f} of the RHM's cost for each token")

"""The exact signal at every position, belief propagation, and `rhm predict` from a cold start."""

from functools import partial

import numpy as np

import rhm_simulations as sim
import rhm_theory as rhm
from benchmarks.timing import medians, rhm_command


def main() -> None:
    for v, m, s, L in ((32, 8, 2, 10), (10, 32, 3, 5), (256, 23, 2, 2)):
        grammar = rhm.Grammar.random(rhm.Model(v, m, s, L))
        patch, token = medians(
            partial(rhm.signal_by_position, grammar),
            partial(rhm.signal_by_position, grammar, unit="token"),
        )
        print(f"signal by position, {grammar.model}: patches {patch:.3f} s, tokens {token:.3f} s")
    grammar = rhm.Grammar.random(rhm.Model(v=16, m=4, L=5))
    tokens = sim.sample(grammar, 10**4).tokens
    mask = np.random.default_rng(0).random(tokens.shape) < 0.25
    (time,) = medians(lambda: rhm.posterior(grammar, tokens, mask=mask))
    print(f"belief propagation, 10^4 inputs of {grammar.model}: {time:.2f} s")
    for sizes in ("-v 8 -m 8 -L 3", "-v 8 -m 8 -L 40", "-v 256 -m 23 -L 2"):
        (time,) = medians(partial(rhm_command, "predict", *sizes.split()))
        print(f"rhm predict {sizes}: {time:.2f} s")

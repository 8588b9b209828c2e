"""One sweep on one worker and on two, start-up included."""

import rhm_simulations as sim

SWEEP = {"models": {"v": 6, "m": 6, "L": 3}, "sizes": {"times_p_star": [1, 2, 4]}, "grammars": 40}


def main() -> None:
    sim.sweep({**SWEEP, "grammars": 1}, workers=1)  # compile, if the cache is cold
    one, two = (sim.sweep(SWEEP, workers=workers) for workers in (1, 2))
    ratio = one.seconds / two.seconds
    print(
        f"{one.total} runs: one worker {one.seconds:.1f} s, two {two.seconds:.1f} s ({ratio:.2f}x)"
    )

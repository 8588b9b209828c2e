"""How often the 95% intervals of `threshold` and of `estimate` hold the truth."""

import math
from collections.abc import Iterator

import numpy as np

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.measure.means import mean_of
from rhm_simulations.search.bracket import Crossing, crossing
from rhm_simulations.search.crossings import combined, t_factor

_TRIALS = 1000
MODELS = (
    rhm.Model(v=4, m=2, L=2),
    rhm.Model(v=8, m=4, L=3),
    rhm.Model(v=6, m=3, L=4, n_classes=2),
    rhm.Model(v=4, m=6, s=3, L=2),
)


LEARNERS = (
    ("clustering", rhm.Model(v=8, m=4, L=3), 100),
    ("cnn", rhm.Model(v=5, m=3, L=3), 40),
)


def main() -> None:
    for learner, model, grammars in LEARNERS:
        of_thresholds(learner, model, grammars)
    of_estimates()


def of_thresholds(learner: str, model: rhm.Model, grammars: int) -> None:
    """Small studies draw from many real searches and curves. The truth is all searches' mean."""
    found = sim.threshold(model, learner=learner, grammars=grammars, workers=0)
    assert found.threshold is not None, found.note
    truth, rng = found.threshold, np.random.default_rng(0)
    sizes = [round(truth * 2 ** (k / 2 + 0.15)) for k in range(-5, 6)]
    sweep = {"models": model, "learners": learner, "grammars": grammars, "sizes": sizes}
    runs = sim.sweep(sweep, workers=0).runs
    errors = runs.pivot(index="seed", columns="P", values="relative_error")

    def on_grids(stride: int) -> Iterator[list[Crossing]]:
        for first in range(stride):
            curves = (row.dropna().to_dict() for _, row in errors.iloc[:, first::stride].iterrows())
            yield [crossing(curve, found.level) for curve in curves]

    searched = found.grammars[["at_least", "at_most", "threshold"]].to_numpy()
    designs = {
        "searches": [[Crossing(*row) for row in searched]],
        **{f"sizes a factor {k} apart": list(on_grids(k)) for k in (2, 4)},
    }
    print(f"{learner} on {model}, from {grammars} grammars:")
    for name, pools in designs.items():
        for count in (2, 3, 5, 10, 20):
            rows = []
            for trial in range(_TRIALS * 2):
                drawn = [pools[trial % len(pools)][k] for k in rng.integers(grammars, size=count)]
                mean, low, high, *_ = combined(drawn)
                if mean and low and high:
                    factor = t_factor([x.estimate or 0 for x in drawn])
                    plain = mean / factor <= truth <= mean * factor
                    rows.append((low <= truth <= high, plain, high / low))
            covered, unwidened, ratios = np.transpose(rows)
            print(
                f"  {name}, {count} grammars: covered {covered.mean():.1%} of {len(rows)} "
                f"({unwidened.mean():.1%} unwidened), median high / low {np.median(ratios):.2f}",
                flush=True,
            )


def of_estimates() -> None:
    """Bias, coverage and false claims, on samples of 3 P*."""
    rng = np.random.default_rng(0)
    for model in MODELS:
        grammar, size = rhm.Grammar.random(model), model.levels[-1].s
        p_star, signal, rows = rhm.p_star(grammar), rhm.signal(grammar), []
        for seed in range(_TRIALS):
            data = sim.sample(grammar, round(3 * p_star), seed)
            real, shuffled = (
                sim.estimate(data.tokens, labels, patch_size=size)
                for labels in (data.labels, rng.permutation(data.labels))
            )
            covers = real.low <= p_star <= (real.high or math.inf)
            rows.append((real.signal / signal, covers, bool(real.p_star), bool(shuffled.p_star)))
        ratio, covered, detected, false = map(mean_of, np.transpose(rows))
        print(
            f"{model}: estimate / exact {ratio.value:.4f} +- {ratio.stderr:.4f}, covered "
            f"{covered.value:.1%}, detected {detected.value:.1%}, false claims {false.value:.1%}"
        )

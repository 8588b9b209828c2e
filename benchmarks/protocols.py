"""The quick protocol's thresholds against the paper protocol's, on the same grammars."""

import math
from typing import Any

import pandas as pd

import rhm_simulations as sim
import rhm_theory as rhm
from benchmarks.timing import STORE

SETTINGS = {
    rhm.Model(v=4, m=4, L=3): 5,
    rhm.Model(v=6, m=6, L=2): 5,
    rhm.Model(v=6, m=3, L=3): 5,
    rhm.Model(v=6, m=6, L=3): 10,
}
VARIANTS: tuple[dict[str, Any], ...] = (
    {},
    {"width": 32},
    {"width": 64},
    {"stop_loss": 0.03},
    {"stop_loss": 0.1},
    {"input_scale": 1},
    {"input_scale": 6},
)


def searched(model: rhm.Model, **options: Any) -> sim.Threshold:
    return sim.threshold(model, grammars=SETTINGS[model], tolerance=1.5, out=STORE, **options)


def main() -> None:
    papers = {model: searched(model, protocol="paper") for model in SETTINGS}
    for model, paper in papers.items():
        print(model)
        for name, x in (("quick", searched(model)), ("paper", paper)):
            print(
                f"  {name}: {x.threshold:.0f} ({x.low:.0f} to {x.high:.0f}), {len(x.runs)} runs of "
                f"{x.runs['steps'].mean():.0f} steps, {x.unconverged} not converged"
            )
    for options in VARIANTS:
        found = {model: searched(model, **options) for model in SETTINGS}
        ratios = [(found[x].threshold or math.nan) / (papers[x].threshold or 1) for x in SETTINGS]
        runs = pd.concat(each.runs for each in found.values())
        print(
            f"{options or 'quick'}: threshold / paper's {' '.join(f'{x:.2f}' for x in ratios)}; "
            f"{runs['steps'].mean():.0f} steps and {runs['seconds'].median():.2f} s a run"
        )

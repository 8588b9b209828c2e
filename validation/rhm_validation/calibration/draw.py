"""Random models to calibrate or test the forecast on, and their measured thresholds."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

import rhm_theory as rhm
from rhm_simulations import Learner
from rhm_simulations.search.thresholds import Search
from rhm_simulations.workers.runner import Runner
from rhm_validation.calibration.series import SERIES
from rhm_validation.experiments import thresholds

_TOLERANCE = 1.2
_HEAVY = 1.5e9  # the work from which a GPU is worth using


@dataclass(frozen=True)
class Draw:
    """`count` models with n_c m^L from `least` to `most`, and a `work` of at most `budget`."""

    count: int
    seed: int
    least: float = 50
    most: float = 10_000
    budget: float = 6e8

    def __str__(self) -> str:
        sizes = f"n_c m^L from {self.least:,.0f} to {self.most:,.0f}"
        return f"{self.count} models with {sizes} (seed {self.seed})"


def work(model: rhm.Model) -> float:
    """n_c m^L times the tokens times the squared width. A core searches about 1e8 a second."""
    width = Learner().resolved(model).width or 0
    return rhm.p_star_asymptotic(model) * model.d * width**2


_CALIBRATION = (
    Draw(130, 0),
    Draw(24, 1, 800, 10_000, 1.5e9),
    Draw(12, 2, 4000, 25_000, 1.2e10),
    Draw(5, 3, 25_000, 100_000, 4e10),
)
_LARGEST = rhm.Model(v=18, m=18, L=3)


def calibration_models() -> list[rhm.Model]:
    """The models that are measured only for the calibration."""
    return [*drawn(_CALIBRATION, _gallery_models()), _LARGEST]


def known_models() -> list[rhm.Model]:
    """All that the forecast is fitted to."""
    return calibration_models() + _gallery_models()


def _gallery_models() -> list[rhm.Model]:
    return [model for series in SERIES.values() for model in series]


def drawn(draws: Sequence[Draw], known: Sequence[rhm.Model]) -> list[rhm.Model]:
    """Different models, none of them `known`."""
    models: list[rhm.Model] = []
    for draw in draws:
        models += _drawn(draw, {*known, *models})
    return models


def _drawn(draw: Draw, known: Collection[rhm.Model]) -> list[rhm.Model]:
    """The shape (s, L) is drawn first, and then sizes that suit it.

    Sizes are log-uniform. A model needs P_max ≥ 4 n_c m^L, or it may run out of inputs.
    """
    rng, models = np.random.default_rng(draw.seed), dict[rhm.Model, None]()

    def size(least: int, most: int) -> int:
        return int(math.exp(rng.uniform(math.log(least), math.log(most + 1))))

    for _ in range(100 * draw.count):
        s, L = int(rng.choice([2, 2, 3, 4])), int(rng.choice([2, 3, 3, 4, 5]))
        for _ in range(200):
            v, n_c, m = size(3, 32), size(2, 32), size(2, 32)
            law = n_c * m**L
            if m * max(v, n_c) > v**s or not draw.least <= law <= draw.most:
                continue
            model = rhm.Model(v=v, m=m, s=s, L=L, n_classes=n_c)
            roomy = model.log10_p_max >= math.log10(4 * law)
            if roomy and work(model) <= draw.budget and model not in known:
                models[model] = None
                break
        if len(models) == draw.count:
            return list(models)
    raise rhm.InputError(f"There are not {draw}. Ask for fewer, or widen the range.")


def grammars_for(model: rhm.Model) -> int:
    """Small grammars differ most from each other, and cost least."""
    cost = work(model)
    return 16 if cost < 2e7 else 10 if cost < 1e8 else 5 if cost < 1e11 else 3


def measured(runner: Runner, models: Sequence[rhm.Model], device: str = "cpu") -> pd.DataFrame:
    """The default CNN's threshold for each model. Only the heavy ones are trained on `device`."""
    devices = [device if work(x) > _HEAVY else "cpu" for x in models]
    searches = [
        Search(x, Learner(device=where), grammars_for(x), tolerance=_TOLERANCE)
        for x, where in zip(models, devices, strict=True)
    ]
    table = thresholds(runner, searches).drop(columns=["learner", "note"])
    return table.assign(grammars=[x.grammars for x in searches], device=devices)

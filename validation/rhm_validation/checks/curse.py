"""Thresholds against the input's length, for a trained CNN, a lazy one and a shallow network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import geometric_mean
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_theory.exact.lazy import MAX_D
from rhm_theory.grammars.sources import Source, model_of, seeded_grammars
from rhm_validation.checks.base import Check, Panels
from rhm_validation.comparisons import Comparison
from rhm_validation.experiments import measure_each, search_table
from rhm_validation.plots.axes import log_axes
from rhm_validation.plots.thresholds import draw_thresholds
from rhm_validation.power_laws import fit_power_law

_LEVEL = 0.5
_KERNELS: dict[str, Any] = {"ntk": "cnn", "shallow": "shallow"}
"""The learners that should be cursed, each with the kernel whose theory predicts it."""
_NAMES = {"shallow": "shallow network", "ntk": "lazy CNN", "cnn": "trained CNN"}


def _lazy_threshold(source: Any, learner: str) -> float:
    return rhm.lazy_threshold(source, level=_LEVEL, kernel=_KERNELS[learner])


def predictions(model: rhm.Model, grammars: int, seed: int) -> list[dict[str, Any]]:
    """A row for each learner, with its kernel's mean threshold on these grammars, if it has one."""
    drawn = seeded_grammars(model, grammars, seed).values()
    rows = []
    for learner in _NAMES:
        predicted = math.nan
        if learner in _KERNELS:
            predicted = geometric_mean(_lazy_threshold(grammar, learner) for grammar in drawn)
        about = {"d": model.d, "learner": learner, "p_max": float(model.p_max)}
        rows.append(about | {"law": model.paths, "predicted": predicted})
    return rows


@dataclass(frozen=True, eq=False)
class Curse(Check):
    name = "curse"
    claim = (
        "A trained CNN needs only a power of the input's length d in examples. A lazy CNN and a "
        "shallow network need more than that power, and ever more steeply."
    )
    covers = "a Model with m = v^(s−1), n_c = v ≥ 3, L ≥ 2 and d ≤ 32"
    trains = True
    method = (
        "Levels are added to one model. A threshold here is the P at which the test error falls to "
        "half of chance. A lazy CNN is one whose features do not move, so that it does kernel "
        "regression. Its threshold and the shallow network's are measured up to max_P, and "
        "predicted for the same grammars by the approximate theory of their kernels. The line "
        "between cursed and not is twice the exponent in d of n_c m^L, which is ln m / ln s. The "
        "two learners' arrows coincide where both need more than max_P."
    )

    models: Sequence[Source] = tuple(rhm.Model(v=3, m=3, L=L) for L in (3, 4, 5))
    grammars: int = 3
    max_P: int = 1000

    def applies(self, source: Source) -> bool:
        if not (isinstance(source, rhm.Model) and source.uniform and source.is_full):
            return False
        return source.n_classes >= 3 and source.L > 1 and source.d <= MAX_D["cnn"]

    def on(self, source: Source) -> Self:
        sizes = model_of(source).to_dict()
        depths = range(max(1, sizes["L"] - 2), sizes["L"] + 1)
        models = [rhm.Model(sizes["v"], sizes["m"], sizes["s"], L) for L in depths]
        return replace(self, models=models)

    def measure(self, **run: Any) -> pd.DataFrame:
        calls = [{"model": x, "grammars": self.grammars, "seed": self.seed} for x in self.models]
        table = measure_each(predictions, calls, **run)
        searches = {}
        for k, (model, learner) in enumerate(product(self.models, _NAMES)):
            search = sim.Search(model, learner, grammars=self.grammars, seed=self.seed)
            search = replace(search, level=_LEVEL, tolerance=2, start=model_of(model).paths)
            if learner not in _KERNELS:
                searches[k] = search
            elif table["predicted"][k] <= 40 * self.max_P:  # beyond, a lower bound says little
                start = min(_lazy_threshold(model, learner), self.max_P)
                searches[k] = replace(search, start=start, max_P=self.max_P)
        found = search_table(list(searches.values()), **run).set_axis(list(searches))
        table = table.drop(columns=["model", "grammars", "seed"])
        return table.join(found[["grammars", "threshold", "stderr", "at_least"]])

    def compare(self) -> list[Comparison]:
        cnn = self.data.query("learner == 'cnn'")
        limit = 2 * fit_power_law(cnn["d"], cnn["law"]).exponent
        fit = fit_power_law(cnn["d"], cnn["threshold"], cnn["stderr"], samples=cnn["grammars"])
        name = "Trained CNN: measured exponent in d"
        comparisons = [Comparison(name, fit.exponent, interval=fit.interval, at_most=limit)]
        for learner in _KERNELS:
            rows = self.data.query("learner == @learner")
            name = _NAMES[learner][0].upper() + _NAMES[learner][1:]
            last = fit_power_law(rows["d"][-2:], rows["predicted"][-2:]).exponent
            comparisons.append(
                Comparison(f"{name}: predicted exponent at the last step", last, at_least=limit)
            )
            # A learner that is not cursed reaches the level long before its predicted size.
            least = np.fmin.reduce(rows.eval("threshold / predicted"))
            comparisons.append(
                Comparison(f"{name}: least measured / predicted", least, at_least=1 / 3)
            )
        return comparisons

    @property
    def panels(self) -> Panels:
        return {"thresholds": self._draw}

    def _draw(self, ax: Axes) -> None:
        lengths = self.data.drop_duplicates("d")
        ax.plot("d", "p_max", "k--", data=lengths, label=r"all inputs, $P_\mathrm{max}$")
        for k, (learner, name) in enumerate(_NAMES.items()):
            rows = self.data.query("learner == @learner")
            draw_thresholds(ax, rows["d"], rows, color=f"C{k}", label=name)
            ax.plot(rows["d"], rows["predicted" if learner in _KERNELS else "law"], f"C{k}")
        ax.plot([], [], "k", label="predicted")
        log_axes(ax, "length of the input, $d$", "examples for half the error of chance")
        ax.set_ylim(self.data["law"].min() / 4, 30 * self.data["predicted"].max())
        ax.set_xticks(lengths["d"], lengths["d"])
        ax.set_xticks([], minor=True)

"""The ladder: several learners' thresholds against the depth, between the bounds on any learner."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes

import rhm_theory as rhm
from rhm_simulations.learners.settings import Learner, as_learner, method_of
from rhm_simulations.runs.experiments import ErrorFunction
from rhm_simulations.search.thresholds import Search
from rhm_simulations.store.tables import where_defined
from rhm_simulations.workers.runner import Runner
from rhm_theory.feasibility import numbers_inputs
from rhm_theory.support.inputs import InputError, one_of
from rhm_theory.support.storage import PathLike
from rhm_validation.experiments import model_columns, thresholds
from rhm_validation.plots.facets import panel_axes
from rhm_validation.plots.ladder import draw_ladder

_KERNEL_SIZE, _KERNEL_DEPTH = 6000, 3
"""The budget of kernel regression, whose time is cubic in P. Its searches start at that size."""


class _Rung(NamedTuple):
    learner: Learner | ErrorFunction
    prediction: Callable[[Any], float] = lambda _: math.nan
    search: Mapping[str, Any] = {}


RUNGS = {
    "cnn": _Rung(Learner("cnn"), lambda model: rhm.forecast(model).threshold),
    "clustering": _Rung(Learner("clustering")),
    "em": _Rung(Learner("em"), rhm.p_star_pooled),
    "cooccurrence": _Rung(Learner("cooccurrence"), rhm.p_star_cooccurrence),
    "ntk": _Rung(
        Learner("ntk", test_size=1024),
        rhm.lazy_threshold,
        {"start": _KERNEL_SIZE, "max_P": _KERNEL_SIZE},
    ),
}


def plot_ladder(
    model: rhm.Model,
    ax: Axes | None = None,
    *,
    learner: str | Learner | ErrorFunction | None = None,
    name: str = "your learner",
    rungs: Sequence[str] = tuple(RUNGS),
    grammars: int = 6,
    seed: int = 0,
    out: PathLike | None = None,
    workers: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Axes:
    """Measure thresholds at each depth from 2 to the model's, and draw them between the bounds.

    A threshold is the size at which the test error falls to 0.1 of chance. The figure also has
    `rhm_theory.data_bounds`, P*, and each learner's prediction where the model has one. The
    numbers are the `data` of ``check("ladder", model=model, own={name: learner})``.

    Parameters
    ----------
    learner, **options
        One more learner, as for `rhm_simulations.threshold`, such as ``network=build``.
    name
        Its label. It also stands for your own error function in the result folder.
    rungs
        The built-in learners to compare with. The figure names any that cannot take the model.
        The kernel "ntk" is slow, so it gets at most 6000 examples and 3 levels.
    grammars, seed, out, workers, progress
        As for `rhm_simulations.threshold`.
    """
    if callable(learner) and options:
        raise InputError(f"Your own function takes no options, such as {min(options)}. Drop it.")
    own = {}
    if learner is not None or options:
        own[name] = learner if callable(learner) else as_learner(learner or "cnn", options)
    (ax,) = panel_axes(ax)
    with Runner(out, workers=workers, progress=progress) as runner:
        draw_ladder(ladder_table(runner, model, rungs, own, grammars, seed), ax)
    return ax


def ladder_table(
    runner: Runner,
    model: rhm.Model,
    rungs: Sequence[str],
    own: Mapping[str, Learner | ErrorFunction],
    grammars: int,
    seed: int,
) -> pd.DataFrame:
    """A row for each learner and depth. A built-in learner that refuses the model has a note."""
    chosen = {
        x: RUNGS[one_of("rung", x, RUNGS)] for x in ([rungs] if isinstance(rungs, str) else rungs)
    }
    if not (chosen or own) or RUNGS.keys() & own.keys():
        raise InputError(f"Give a rung, or a learner whose name is none of {', '.join(RUNGS)}.")
    models, searches = _by_depth(model), {}
    rows: list[dict[str, Any]] = []
    for name, rung in (chosen | {x: _Rung(own[x]) for x in own}).items():
        for each in models:
            bounds = rhm.data_bounds(each, replace=not numbers_inputs(each))
            row = {**model_columns(each), "learner": name, "grammars": grammars, **vars(bounds)}
            row |= {"p_star": rhm.p_star(each), "prediction": where_defined(rung.prediction, each)}
            if name in RUNGS and (reason := _why_not(name, each)):
                row |= {"note": reason, "runs": 0}
            else:
                more: Any = {"tolerance": 1.25, "name": name, **rung.search}
                searches[len(rows)] = Search(each, rung.learner, grammars, seed, **more)
            rows.append(row)
    if not searches:
        raise InputError(rows[0]["note"])
    table, found = pd.DataFrame(rows), thresholds(runner, [*searches.values()])
    return table.combine_first(found.set_axis([*searches]))[[*dict.fromkeys([*table, *found])]]


def _why_not(rung: str, model: rhm.Model) -> str | None:
    try:
        method_of(Learner(rung), model)
    except InputError as error:
        return str(error)
    too_slow = rung == "ntk" and model.L > _KERNEL_DEPTH
    return f"The kernel is too slow to run above L = {_KERNEL_DEPTH}." if too_slow else None


def _by_depth(model: rhm.Model) -> list[rhm.Model]:
    if not isinstance(model, rhm.Model) or any(map(math.isnan, model.columns().values())):
        raise InputError(
            "The ladder varies the depth of a Model that has one v, m and s for all levels. Give "
            "one, or compare single thresholds with sim.threshold."
        )
    sizes = model.to_dict()
    del sizes["L"]
    return [rhm.Model(L=L, **sizes) for L in range(min(2, model.L), model.L + 1)]

"""The ladder: several learners' thresholds against the depth, and the bounds on the best one."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.learners.settings import method_of
from rhm_theory.support.inputs import one_of
from rhm_validation.experiments import run_options, search_table
from rhm_validation.plots.axes import GREY, Where, log_axes
from rhm_validation.plots.chart import LINE, chart
from rhm_validation.plots.thresholds import draw_thresholds

RUNGS = ("cnn", "clustering", "em", "cooccurrence", "ntk")
_NAMES = {"cnn": "CNN", "em": "EM", "cooccurrence": "co-occurrence", "ntk": "lazy kernel"}
# The time of kernel regression is cubic in P.
_KERNEL_BUDGET: dict[str, Any] = {"start": 6000, "max_P": 6000}
_KERNEL_DEPTH = 3


def ladder_table(
    model: rhm.Model,
    *,
    learner: str | sim.Learner | Callable[..., float] | None = None,
    name: str = "your learner",
    rungs: Sequence[str] = RUNGS,
    grammars: int = 6,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Measure thresholds at each depth from 2 to the model's: a row for each learner and depth.

    A `threshold` is the size at which the test error falls to 0.1 of chance, with the columns of
    `measure_thresholds`. Beside it are the `lower` and `upper` bounds of `rhm_theory.data_bounds`.

    Parameters
    ----------
    learner, **options
        One more learner, as for `rhm_simulations.threshold`, such as ``network=build``.
    name
        Its label. It also stands for your own error function in the result folder.
    rungs
        The built-in learners to compare with. One that cannot take the model has a `note`. The
        kernel "ntk" is slow, so it gets at most 6000 examples and 3 levels.
    grammars, seed
        As for `rhm_simulations.threshold`. So are the options `out`, `workers` and `progress`.
    """
    if not isinstance(model, rhm.Model) or any(map(math.isnan, model.columns().values())):
        raise rhm.InputError(
            "The ladder varies the depth of a Model that has one v, m and s for all levels. Give "
            "one, or compare single thresholds with sim.threshold."
        )
    run = run_options(options)
    if callable(learner) and options:
        raise rhm.InputError(
            f"Your own function takes no options, such as {min(options)}. Drop it."
        )
    learners: dict[str, Any] = {}
    for rung in [rungs] if isinstance(rungs, str) else rungs:
        rung = one_of("rung", rung, RUNGS)
        learners[rung] = sim.Learner(rung, test_size=1024) if rung == "ntk" else sim.Learner(rung)
    if learner is not None or options:
        learners[name] = learner if callable(learner) else sim.Learner(learner or "cnn", **options)
    if not learners or name in RUNGS:
        raise rhm.InputError(f"Give a rung, or a learner whose name is none of {', '.join(RUNGS)}.")

    rows: list[dict[str, Any]] = []
    searches = {}
    for rung, chosen in learners.items():
        for L in range(min(2, model.L), model.L + 1):
            each = rhm.Model(**{**model.to_dict(), "L": L})
            bounds = rhm.data_bounds(each, replace=not each.can_sample_distinct)
            row = {**each.columns(), "learner": rung, **vars(bounds), "p_star": rhm.p_star(each)}
            row["note"] = _refusal(rung, each) if rung in RUNGS else None
            if not row["note"]:
                budget = _KERNEL_BUDGET if rung == "ntk" else {}
                searches[len(rows)] = sim.Search(
                    each, chosen, grammars=grammars, seed=seed, tolerance=1.25, name=rung, **budget
                )
            rows.append(row)
    if not searches:
        raise rhm.InputError(rows[0]["note"])
    found = search_table(list(searches.values()), **run)
    return pd.DataFrame(rows).combine_first(found.set_axis(list(searches)))


def _refusal(rung: str, model: rhm.Model) -> str | None:
    if rung == "ntk" and model.L > _KERNEL_DEPTH:
        return f"The kernel is too slow to run above L = {_KERNEL_DEPTH}."
    try:
        method_of(sim.Learner(rung), model)
    except rhm.InputError as error:
        return str(error)
    return None


def plot_ladder(model: rhm.Model | pd.DataFrame, ax: Where = None, **options: Any) -> Axes:
    """Several learners' thresholds against the depth, with P* and `rhm_theory.data_bounds`.

    Bars are one standard error, and an arrow is a lower bound. The legend names any learner that
    has no threshold.

    Parameters
    ----------
    model, **options
        The arguments of `ladder_table`, such as `rungs`, `learner` and `name`; or its table. It
        also takes the `colors`, `labels` and `legend` of `plot_learning_curves`, by learner.
    """
    looks = {x: options.pop(x) for x in ("colors", "labels", "legend") if x in options}
    table = model if isinstance(model, pd.DataFrame) else ladder_table(model, **options)
    names = table["learner"].replace(_NAMES)
    measured = table["threshold"].fillna(table["at_least"]).groupby(names).transform("count") > 0
    table = table.assign(label=names.where(measured, names + ": no threshold"))
    return chart(table, _draw, ax, **looks)


def _draw(rows: pd.DataFrame, ax: Axes) -> None:
    for (_, color, marker), own in rows.groupby(LINE):
        draw_thresholds(ax, own["L"], own, color=color, marker=marker, ls=":")
    theory = rows.drop_duplicates("L").set_index("L")
    # A short stroke at each depth shows a value that has no neighbour.
    ax.plot(theory["p_star"], "k_-", label="exact $P^*$", zorder=1)
    for bound in ("lower", "upper"):
        ax.plot(theory[bound], "_--", color=GREY, label="bounds on the best learner", zorder=1)
    log_axes(ax, "levels $L$", "$P$ for 0.1 of chance", "y")
    sizes = "v={v:g}, m={m:g}, s={s:g}, $n_c$={n_classes:g}"
    ax.set(xticks=theory.index, title=sizes.format(**rows.iloc[0]))

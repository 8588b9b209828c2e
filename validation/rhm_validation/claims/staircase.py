"""The loss of last-token prediction against P, for each level of context that a network sees."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.learners.base import Problem
from rhm_simulations.learners.settings import method_of
from rhm_simulations.learners.training.scores import cross_entropies
from rhm_simulations.measure.means import Measured, mean_of
from rhm_simulations.runs.datasets import Examples
from rhm_simulations.seeds import derive_seed
from rhm_simulations.store.jobs import Measurement
from rhm_simulations.tasks.base import Target
from rhm_simulations.tasks.registry import LAST_TOKEN
from rhm_simulations.workers.runner import Runner
from rhm_theory.exact.tokens import level_losses
from rhm_theory.grammars.sources import Source, model_of, seeded_grammars
from rhm_validation.claim import Claim
from rhm_validation.experiments import label, measured
from rhm_validation.plots.drawing import Drawing
from rhm_validation.plots.style import GREY, P_AXIS, legend, log_axes, model_text, points
from rhm_validation.prose import markdown_table, plus_minus
from rhm_validation.references import LANGUAGE
from rhm_validation.verdicts import Verdict, between, decisive, every, interval, skipped

MODEL = rhm.Model(v=12, m=3, L=3)
TOLERANCE = 0.03  # nats
_TESTED = 2**15


def truncated(grammar: rhm.Grammar, name: str, level: int, P: int, seed: int) -> dict[str, Any]:
    """The loss of a network that sees only the tokens under the last one's ancestor at `level`.

    It is the plain cross-entropy, since the score of a run is built on the floor that it tests.
    """
    model = grammar.model
    method = method_of(sim.Learner(name, task="token", test_size=2048), model)
    shape, examples = method.shape(model), Examples(grammar, P, method, derive_seed(seed, "data"))
    data, test = replace(examples, method=replace(method, test_size=_TESTED)).training_and_test()
    validation, seen = examples.validation(), math.prod(x.s for x in model.levels[-level:])
    for part in (data, validation, test):
        part.tokens[:, :-seen] = shape.n_outputs
    fit = method.fit(Problem(shape, P, data, derive_seed(seed, "network"), validation=validation))
    loss = float(cross_entropies(fit.scores(test), test).mean())
    return {"status": fit.status, "test_loss": loss if fit.status == "converged" else None}


TRUNCATED = Measurement("staircase.truncated", truncated)


@dataclass(frozen=True)
class Settings:
    model: Source = MODEL
    sizes: Sequence[int] = tuple(8 * 4**k for k in range(7))
    learners: Sequence[str] = ("cnn",)
    grammars: int = 5
    seed: int = 100


def measure(runner: Runner, settings: Settings) -> pd.DataFrame:
    source, model = settings.model, model_of(settings.model)
    LAST_TOKEN.target(model, 0.1, None, None)
    grammars = seeded_grammars(source, settings.grammars, settings.seed)
    levels = range(1, model.L + 1)
    cases = list(product(settings.learners, levels, settings.sizes, grammars))
    calls = [
        {"grammar": grammars[seed], "name": name, "level": level, "P": P, "seed": seed}
        for name, level, P, seed in cases
    ]
    found = pd.DataFrame(measured(runner, TRUNCATED, calls, "Token prediction"))
    runs = pd.DataFrame(cases, columns=["learner", "context", "P", "seed"])
    floors = pd.DataFrame({seed: level_losses(x) for seed, x in grammars.items()}).T
    sizes = {f"p_star_{k}": LAST_TOKEN.predicted_size(source, Target(0.5, k)) for k in levels}
    table = runs.join(found.astype({"test_loss": float})).join(floors.add_prefix("floor_"), "seed")
    return table.assign(model=label(model), **sizes)


def _series(data: pd.DataFrame) -> dict[tuple[str, int], pd.DataFrame]:
    """By learner and level of context. In the tables of release 0.2, networks saw every token."""
    whole = pd.Series(data.filter(like="floor_").shape[1] - 1, data.index)
    return dict(list(data.groupby(["learner", data.get("context", whole)], sort=False)))


def _excess(rows: pd.DataFrame, level: int) -> Measured:
    """Over each grammar's own optimum, at the largest P."""
    last = rows[rows["P"] == rows["P"].max()]
    return mean_of(last["test_loss"] - last[f"floor_{level}"])


def judge(data: pd.DataFrame) -> Iterator[Verdict]:
    quantity, series = "contexts whose loss misses their exact optimum", _series(data)
    yield between("runs that did not converge", (data["status"] != "converged").sum(), 0, 0)
    if "context" not in data:
        yield decisive(skipped(quantity, "no network had a truncated context"))
        return
    rows = [
        interval(
            f"{name}, context of level {level}: loss less L_{level} at the largest P",
            *_excess(own, level),
            -TOLERANCE,
            TOLERANCE,
            prediction=0,
            freedom=own["seed"].nunique() - 1,
        )
        for (name, level), own in series.items()
    ]
    yield from every(quantity, rows)


def _curves(data: pd.DataFrame, ax: Axes, *, excess: bool) -> None:
    """Only sizes at which every grammar's run converged, so that each mean is over them all."""
    for k, ((name, level), rows) in enumerate(series := _series(data).items()):
        losses = rows["test_loss"] - excess * rows[f"floor_{level}"]
        curve = losses.groupby(rows["P"]).agg(["mean", "sem", "count"])
        curve = curve[curve["count"] == rows["seed"].nunique()]
        x, text = curve.index * 1.2 ** (k - (len(series) - 1) / 2), f"{name}, level {level}"
        points(ax, x, curve["mean"], curve["sem"], k, text, ls=":")
    if excess:
        ax.axhspan(-TOLERANCE, TOLERANCE, color="0.92", lw=0, zorder=0)
        ax.axhline(0, color=GREY, lw=0.5, zorder=1)
        ax.set_yscale("symlog", linthresh=TOLERANCE, linscale=0.7)
        ax.set_yticks(ticks := [-TOLERANCE, 0, TOLERANCE, 0.1, 0.3, 1], map("{:g}".format, ticks))
        ax.set_ylim(-1.5 * TOLERANCE, 2 * data["floor_0"].max())
    else:
        for level, floor in enumerate(data.drop_duplicates("seed").filter(like="floor_").mean()):
            ax.axhline(floor, color="black", lw=0.6, zorder=0)
            ax.annotate(f"$L_{level}$", (1, floor), xycoords=("axes fraction", "data"), va="center")
    quantity = r"test loss less $L_\ell$" if excess else "test loss"
    log_axes(ax, P_AXIS, f"{quantity} (nats)", log_y=not excess)
    ax.set_title(model_text(data["model"].iloc[0]))
    legend(ax, title="context")


def draw(_: pd.DataFrame) -> Drawing:
    panels = {"main": partial(_curves, excess=False), "excess": partial(_curves, excess=True)}
    return Drawing(panels, columns=2, legend_columns=3)


def _power_of_the_context(data: pd.DataFrame) -> pd.DataFrame:
    floors = data.filter(like="floor_")
    first, last, share = (
        floors.iloc[:, 0],
        floors.iloc[:, -1],
        data["context"] / data["context"].max(),
    )
    return data.assign(test_loss=first * (last / first) ** share)


def findings(data: pd.DataFrame) -> str:
    rows = [
        [name, str(k), f"{own[f'floor_{k}'].mean():.3f}", plus_minus(*_excess(own, k), ".3f")]
        for (name, k), own in _series(data).items()
    ]
    headings = ["Network", "Context ℓ", "Exact L_ℓ", f"Loss less L_ℓ at P = {data['P'].max():,}"]
    return (
        f"{markdown_table(headings, rows)}\n\nWith the whole context, these sizes resolve no "
        "pause at the intermediate optima. So these runs do not show that a network learns level "
        "by level."
    )


CLAIM = Claim(
    name="staircase",
    statement=(
        "With enough data, a network that sees only the tokens under the last token's level-ℓ "
        "ancestor reaches that level's exact optimum."
    ),
    method=(
        "Networks predict the last token, with all tokens outside that context masked, and stop "
        "on a validation set. L_ℓ is a grammar's exact best loss from that context. The test loss "
        "is the plain cross-entropy on fresh inputs. At the largest P and for every ℓ, the 95% "
        "interval of the loss less L_ℓ, over grammars, must be within 0.03 nats of zero."
    ),
    settings=Settings(),
    tiny=Settings(rhm.Model(v=6, m=2, L=2), (8, 200), ("cnn",), 2),
    measure=measure,
    judge=judge,
    rivals={
        "the loss falls as a smooth power of the context's length": _power_of_the_context,
        "the loss follows one curve in P, whatever the context": lambda data: data.assign(
            test_loss=data.groupby(["learner", "P", "seed"])["test_loss"].transform("last")
        ),
        "only the nearest token is ever used": lambda data: data.assign(test_loss=data["floor_1"]),
    },
    draw=draw,
    findings=findings,
    references=(LANGUAGE,),
    takes_grammars=True,
    protocol="quick",
)

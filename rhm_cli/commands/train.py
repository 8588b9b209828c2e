"""rhm train"""

from typing import Annotated

import typer

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_cli.learner_options import with_learner
from rhm_cli.model_options import one_grammar, with_source
from rhm_cli.options import GrammarSeed, Json, Seed, Size, whole
from rhm_cli.output import emit, facts, number, table
from rhm_simulations.learners.settings import method_of, stored_settings
from rhm_simulations.store.tables import where_defined
from rhm_theory.grammars.sources import Source

_ADVICE = {
    "out_of_steps": "Raise --max-steps or --width.",
    "diverged": "Lower --learning-rate.",
}
_HISTORY = ("step", "inputs", "quantity", "layer", "level", "value")


@with_source
@with_learner
def command(
    source: Source | None,
    size: Size,
    learner: sim.Learner,
    seed: Seed = 0,
    grammar_seed: GrammarSeed = None,
    data_seed: Annotated[
        int | None, whole("--data-seed", help="If not from --seed.", minimum=0)
    ] = None,
    network_seed: Annotated[
        int | None, whole("--network-seed", help="If not from --seed.", minimum=0)
    ] = None,
    progress: Annotated[
        bool, typer.Option("--progress", help="Show the training loss as it falls.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Train one learner once, and test it."""
    grammar = one_grammar(source, seed if grammar_seed is None else grammar_seed)
    run = sim.train(
        grammar,
        size,
        seed,
        learner=learner,
        data_seed=data_seed,
        network_seed=network_seed,
        progress=progress,
    )
    p_star, method = where_defined(rhm.p_star, grammar), method_of(learner, grammar.model)
    lines = {
        "status": run.status,
        "steps": number(run.steps),
        "training loss": number(run.train_loss),
        **(_token_lines(run) if method.task.score.has_steps else _class_lines(run)),
    }
    title = f"{learner.network or learner.name} on {grammar.model}, P = {size:,}"
    about = (
        f"for {method.task.goal}"
        if method.task.score.has_steps
        else f"(this grammar's P* = {number(p_star)})"
    )
    text = [f"{title} {about}", facts(lines)]
    content = {
        "model": grammar.model.to_dict(),
        "learner": learner.name,
        "settings": stored_settings(method),
        "P": size,
        "p_star": p_star,
        **run.to_dict(),
    }
    if method.record:
        history = run.history.astype(object)
        content["history"] = rows = history.where(history.notna(), None).to_dict("records")
        shown = [name for name in _HISTORY if history[name].notna().any()]
        text += ["", table(rows, dict(zip(shown, shown, strict=True)))]
    emit(as_json, content, text)


def _class_lines(run: "sim.Run") -> dict[str, str]:
    if run.status != "converged":
        return {"test error": _not_measured(run, run.last_test_error)}
    best = f"{number(run.best_error)} +- {run.best_error_stderr or 0:.2g}, on the same inputs"
    return {
        **({} if run.best_error is None else {"best possible error": best}),
        "test error": f"{number(run.test_error)} on {run.test_size:,} inputs",
        "relative to chance": number(run.relative_error),
    }


def _token_lines(run: "sim.Run") -> dict[str, str]:
    floor = {"exact floor": f"{number(run.best_loss)} nats"}
    if run.best_loss_stderr is not None:
        floor = {"sampled floor": f"{number(run.best_loss)} +- {run.best_loss_stderr:.2g} nats"}
    floors = {
        **floor,
        "optimum by level": ", ".join(map(number, run.level_losses or ())),
    }
    if run.test_loss is None or run.best_loss is None:
        return {"test loss": _not_measured(run, run.last_test_loss), **floors}
    error = f"+- {run.test_loss_stderr or 0:.2g}"
    return {
        "test loss": f"{number(run.test_loss)} {error} nats, on {run.test_size:,} inputs",
        "above the floor": f"{number(run.test_loss - run.best_loss)} {error}",
        **floors,
    }


def _not_measured(run: "sim.Run", last: float | None) -> str:
    return f"not measured (it stood at {number(last)}). {_ADVICE[run.status]}"

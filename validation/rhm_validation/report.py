"""The main job: run the checks of theory against experiment, and write the report."""

import base64
import platform
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

import rhm_simulations as sim
import rhm_theory as rhm
from rhm_simulations.workers.runner import Runner
from rhm_theory.grammars.sources import Source, sizes_of
from rhm_theory.support.inputs import one_of, whole_number
from rhm_theory.support.outputs import OutputFolder
from rhm_theory.support.storage import PathLike
from rhm_validation.checks import CHECKS, require_applies
from rhm_validation.checks.base import Check
from rhm_validation.experiments import model_label, usual_size
from rhm_validation.plots.style import paper_style, save_figure
from rhm_validation.references import cite

_MAX_P_STAR = 10**12
_ENDINGS = (".csv", "_data.csv", ".png", ".pdf")
_LIBRARIES = ("rhm-theory", "numpy", "scipy", "numba", "torch", "pandas", "matplotlib")
_SYMBOLS = {
    "n_c": "<i>n<sub>c</sub></i>",
    "m^L": "<i>m<sup>L</sup></i>",
    "P*": "<i>P</i>*",
    "P_spectral": "<i>P</i><sub>spectral</sub>",
}


def validate(
    out: PathLike,
    source: Source | None = None,
    *,
    checks: str | Sequence[str] | None = None,
    cnn: bool = True,
    grammars: int = 3,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    command: str | None = None,
) -> list[Check]:
    """Compare the theory with enumeration, sampling, one gradient step and trained CNNs.

    Writes `out`/index.html, which holds everything, and beside it CSV tables and PNG and PDF
    figures. Finished measurements are stored in `out` too, so a second call reuses them.

    Parameters
    ----------
    source
        Your own Model, Family or grammar. By default, a set of small models. It gets the checks
        that apply to it, and the report says why the others were left out.
    checks
        The names of the `CHECKS` to run. By default, all.
    cnn
        Whether to include the checks that train networks.
    grammars, seed
        The number of grammars of each model on which networks are trained, and the first seed.
    workers, scheduler, progress
        As for `rhm_simulations.sweep`.
    command
        The command that the report quotes as its origin. By default, this call.
    """
    names = [checks] if isinstance(checks, str) else checks or ()
    given: Any = {"grammars": whole_number("grammars", grammars)}
    chosen = [
        replace(check, seed=whole_number("seed", seed, 0), **(given if check.trains else {}))
        for check in _chosen(names, source, cnn)
    ]
    trains = any(check.trains for check in chosen)
    if names and not trains and given["grammars"] != 3:
        raise rhm.InputError("No chosen check has the setting grammars. Leave it out.")

    folder = OutputFolder(Path(out), "validate")
    folder.check(["index.html", *(check.name + end for check in chosen for end in _ENDINGS)])
    command = command or (
        f"rhm_validation.validate({str(out)!r}, {source!r}, checks={checks!r}, cnn={cnn}, "
        f"grammars={grammars}, seed={seed})"
    )
    run: dict[str, Any] = {"out": out, "workers": workers, "scheduler": scheduler}
    measured = {}
    written = []
    # The checks share this runner's workers. A second thread draws each while the next is measured.
    with folder.writing() as staging, paper_style(), ThreadPoolExecutor(1) as writer, Runner(**run):
        if trains and workers != 0 and scheduler is None:
            writer.submit(_compile_trainer)
        for check in sorted(chosen, key=lambda x: x.trains):  # meanwhile, the trainer compiles
            measured[check.name] = replace(check, data=check.measure(progress=progress, **run))
            written.append(writer.submit(_write, measured[check.name], staging))
        for future in written:
            future.result()
        found = [measured[check.name] for check in chosen]
        omitted = [] if names else left_out(source)
        _write_page(staging, source, checks=found, left_out=omitted, command=command)
    return found


def left_out(source: Source | None) -> list[Check]:
    """The checks that do not apply to a user's model or grammar."""
    return [check for check in CHECKS.values() if source and not check.applies(source)]


def _chosen(names: Sequence[str], source: Source | None, cnn: bool) -> list[Check]:
    """A check that was asked for by name is never left out: the request is refused."""
    if source and sizes_of(source).n_classes > 1 and usual_size(source) > _MAX_P_STAR:
        raise rhm.InputError(
            f"P* = {usual_size(source):.3g} is past the {_MAX_P_STAR:.0e} that can be simulated. "
            "Lower m or L."
        )
    chosen = list(dict.fromkeys(CHECKS[one_of("check", name, CHECKS)] for name in names))
    for check in chosen:
        if check.trains and not cnn:
            raise rhm.InputError(
                f"The check {check.name} trains networks. Leave out --no-cnn (cnn=False)."
            )
        if source:
            require_applies(check, source)
    if not chosen:
        omitted = left_out(source)
        chosen = [x for x in CHECKS.values() if x not in omitted and (cnn or not x.trains)]
    if not chosen:
        raise rhm.InputError("No check applies to this grammar. Give one with fewer rules.")
    return [check.on(source) if source else check for check in chosen]


def _compile_trainer() -> None:
    """Fill numba's cache during the first checks, so that no worker has to wait for it later."""
    sim.train(rhm.Grammar.random(rhm.Model(v=4, m=2, L=2)), 8, max_steps=1)


def _write(check: Check, folder: Path) -> None:
    sim.write_csv(check.table, folder / f"{check.name}.csv")
    sim.write_csv(check.data, folder / f"{check.name}_data.csv")
    save_figure(check.figure(), folder / check.name)


def _write_page(folder: Path, source: Source | None, **content: Any) -> None:
    """One HTML page, with the figures of `folder` inside it."""
    jinja = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    jinja.filters["mathematics"] = _mathematics
    html = jinja.from_string(Path(__file__).with_suffix(".html").read_text("utf-8")).render(
        pictures={x.stem: base64.b64encode(x.read_bytes()).decode() for x in folder.glob("*.png")},
        subject=source and model_label(source),
        standard=not source or sizes_of(source).standard,
        versions={"Python": platform.python_version()}
        | {x: metadata.version(x) for x in _LIBRARIES},
        reference=cite("cagnetta2024random"),
        **content,
    )
    (folder / "index.html").write_text(html, "utf-8", "replace")


def _mathematics(text: str) -> Markup:
    html = escape(text)
    for plain, typeset in _SYMBOLS.items():
        html = html.replace(plain, Markup(typeset))
    return html

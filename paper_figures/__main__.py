"""Redraw the figures and the gallery page from the tables, or recompute the tables first."""

import argparse
import time
from pathlib import Path
from typing import Any

import pandas as pd

from paper_figures.gallery import HERE, PAGE, page
from rhm_simulations import write_csv
from rhm_simulations.workers.runner import Runner
from rhm_theory.support.inputs import InputError, one_of
from rhm_theory.support.storage import writable_folder
from rhm_validation import Check, paper_style
from rhm_validation.claim import MissingData, Study
from rhm_validation.claims import CLAIMS
from rhm_validation.digits import DIGITS
from rhm_validation.plots.style import save

FIGURES: dict[str, Study[Any]] = {**CLAIMS, DIGITS.name: DIGITS}


def make(
    name: str, folder: Path, runner: Runner | None = None, *, tiny: bool = False, pdf: bool = False
) -> Check | None:
    """Draw one figure from its table in `folder`; with a runner, compute that table first."""
    experiment, path = FIGURES[name], folder / "tables" / f"{name}.csv"
    if runner is not None:
        settings = experiment.tiny if tiny else experiment.settings
        write_csv(experiment.measure(runner, settings), path, digits=12)
    table = pd.read_csv(path if path.exists() else HERE / "tables" / path.name)
    with paper_style():
        figure, formats = experiment.draw(table).figure(table), ["png", "pdf"] if pdf else ["png"]
        save(figure, writable_folder(folder / "pictures") / name, formats, dpi=160)
    return Check.from_data(name, table) if name in CLAIMS else None


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m paper_figures", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(FIGURES)}")
    parser.add_argument("--recompute", action="store_true", help="run the experiments, resumably")
    parser.add_argument("--pdf", action="store_true", help="write PDFs too")
    parser.add_argument("--out", type=Path, default=HERE, help="folder for tables/ and pictures/")
    parser.add_argument("--store", type=Path, default=Path("results/figures"), help="result folder")
    parser.add_argument("--workers", type=int, help="default: one per core")
    options = parser.parse_args()
    try:
        names = [one_of("figure", name, FIGURES) for name in options.names] or list(FIGURES)
        writable_folder(options.out)
        store = options.store if options.recompute else None
        with Runner(store, workers=options.workers, progress=True) as runner:
            for name in names:
                start = time.perf_counter()
                try:
                    found = make(name, options.out, runner if store else None, pdf=options.pdf)
                except MissingData as error:
                    if options.names:
                        raise
                    print(f"\n{name} was not recomputed. {error}", flush=True)
                    continue
                print(f"\n{name} ({time.perf_counter() - start:.0f} s)", flush=True)
                if found:
                    print(found.table.to_string(index=False, float_format="%.4g"), flush=True)
        if options.out == HERE:
            PAGE.write_text(page(), "utf-8")
    except InputError as error:
        parser.exit(2, f"Error: {error}\n")


if __name__ == "__main__":
    main()

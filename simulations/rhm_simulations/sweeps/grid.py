"""A grid of training runs that resumes, grows, and splits into shards."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pandas as pd

from rhm_simulations.learners.settings import Learner, as_learner, options_of
from rhm_simulations.runs.experiments import Cell, OwnFunction, experiment
from rhm_simulations.store.folder import Store
from rhm_simulations.store.tables import overview, run_table
from rhm_simulations.sweeps.costs import elapsed_seconds, run_seconds
from rhm_simulations.sweeps.sweep_file import Grid, read_sweep
from rhm_simulations.workers.pools import worker_count
from rhm_simulations.workers.runner import Runner
from rhm_theory.calibrated.forecast import forecast
from rhm_theory.exact.predictions import p_star, p_star_asymptotic
from rhm_theory.grammars.grammar import Grammar
from rhm_theory.grammars.sources import Source, seeded_grammars, sizes_of
from rhm_theory.model import Model
from rhm_theory.support.inputs import InputError
from rhm_theory.support.memory import NotEnoughMemoryError
from rhm_theory.support.reprs import as_html, short_repr
from rhm_theory.support.storage import PathLike


@dataclass(frozen=True)
class Sweep:
    """The outcome of `sweep`.

    Attributes
    ----------
    runs
        A row for each run of the grid, or of the shard; after a dry run, for those stored.
    total, new
        How many runs there are, and how many of them were made now (or would be).
    skipped
        The impossible combinations, each with its reason.
    seconds
        The time taken or, for a dry run, a rough estimate of it.
    too_large
        How many of the skipped combinations are possible, but need more memory than there is.
    """

    runs: pd.DataFrame = field(repr=False)
    total: int
    new: int
    skipped: list[str]
    seconds: float
    too_large: int = field(default=0, kw_only=True)

    __repr__ = short_repr

    def _repr_html_(self) -> str:
        return as_html(self, overview(self.runs))


def sweep(
    spec: PathLike | Mapping[str, Any],
    out: PathLike | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    shard: str | None = None,
    device: str | None = None,
    keep_networks: bool = False,
    dry_run: bool = False,
    progress: bool = False,
) -> Sweep:
    """Train every learner on every model, size and grammar of a sweep.

    Parameters
    ----------
    spec
        A TOML file, or a dict with the same content. In a dict, `models` may hold models, families
        and grammars as objects, and `learners` may hold `Learner` objects and your own functions.
    out
        The result folder. Runs found there are reused, and failed ones are tried again.
    workers
        Local processes, each with one BLAS thread: by default one per core. 0 uses this process.
    scheduler
        The address of a dask.distributed scheduler, to use in place of local workers.
    shard
        "I/N" makes only the I-th of N shares of the runs. I may count from 0 or from 1.
    device
        Overrides the device of every learner that has one.
    keep_networks
        Also store each trained network, for `load_network`.
    dry_run
        Count the runs and estimate the time, and write nothing.
    progress
        Show progress on standard error.
    """
    start, (index, shards) = time.perf_counter(), _shard(shard)
    grid = read_sweep(spec)
    grid = replace(grid, learners=[_on_device(learner, device) for learner in grid.learners])
    every, refusals = grid_cells(grid, keep_networks)
    skipped = list(map(str, refusals))
    outcome = partial(Sweep, too_large=sum(isinstance(x, NotEnoughMemoryError) for x in refusals))
    if scheduler is None and not dry_run:
        for runs in {cell.runs for cell in every}:
            runs.method.check_machine()
    if out is None and not dry_run and any(cell.job.files for cell in every):
        raise InputError("Histories and networks are kept in the result folder. Give out.")
    if not every:
        raise InputError(f"No run of this sweep is possible. {skipped[0]}")
    cells = [cell for cell in every if int(cell.job.key, 16) % shards == index]
    if dry_run:
        stored = [None if out is None else Store(out).finished(cell.job) for cell in cells]
        missing = [cell for cell, record in zip(cells, stored, strict=True) if not record]
        seconds = elapsed_seconds(
            run_seconds([(x.runs, x.P) for x in missing]), worker_count(workers)
        )
        return outcome(run_table(filter(None, stored)), len(cells), len(missing), skipped, seconds)
    with Runner(out, workers=workers, scheduler=scheduler, progress=progress) as runner:
        records = runner.run([cell.job for cell in cells], "Sweep")
    return outcome(
        run_table(records), len(cells), runner.made, skipped, time.perf_counter() - start
    )


def grid_runs(grid: Grid, runner: Runner, title: str) -> pd.DataFrame:
    """The runs of a sweep, less the impossible ones, on a runner that is already open."""
    return run_table(runner.run([cell.job for cell in grid_cells(grid)[0]], title))


def _on_device(learner: Learner | OwnFunction, device: str | None) -> Learner | OwnFunction:
    if isinstance(learner, Learner) and "device" in options_of(learner.name):
        return as_learner(learner, {"device": device})
    return learner


def _shard(shard: str | None) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", shard or "0/1")
    if not found or int(found[2]) < max(1, int(found[1])):
        raise InputError(f"The shard {shard!r} is not I/N with 0 ≤ I ≤ N and N ≥ 1. Try 0/4.")
    return int(found[1]) % int(found[2]), int(found[2])


def grid_cells(grid: Grid, keep_networks: bool = False) -> tuple[list[Cell], list[InputError]]:
    """Every possible run, and the reason for each combination that is not."""
    cells: dict[str, Cell] = {}
    skipped = list(map(InputError, grid.skipped))
    for source, origin in grid.sources:
        model = sizes_of(source)
        try:
            grammars = seeded_grammars(source, grid.grammars, grid.seed)
            if origin == "uncorrelated" and isinstance(model, Model):
                grammars = {seed: Grammar.uncorrelated(model, seed) for seed in grammars}
            sizes = grid_sizes(grid, source)
        except InputError as error:
            skipped.append(type(error)(f"{model}: {error}"))
            continue
        for learner in grid.learners:
            runs = experiment(learner, source, keep_networks)
            for P in sizes:
                try:
                    runs.check(P)
                except InputError as error:
                    skipped.append(type(error)(f"{model}, {learner}: {error}"))
                    continue
                for seed, grammar in grammars.items():
                    job = runs.job(grammar, origin, P, seed)
                    if job.key in cells and cells[job.key].job.files != job.files:
                        raise InputError(
                            "Two learners differ only in what they record, so they make the same "
                            "runs. Give one learner that records all of it."
                        )
                    cells[job.key] = Cell(runs, grammar, P, job)
    return list(cells.values()), skipped


def grid_sizes(grid: Grid, source: Source) -> list[int]:
    units = {"P": 1.0}
    if "times_asymptotic" in grid.sizes:
        units["times_asymptotic"] = p_star_asymptotic(source)
    if "times_p_star" in grid.sizes:
        units["times_p_star"] = p_star(source)
    if "times_forecast" in grid.sizes:
        units["times_forecast"] = forecast(sizes_of(source)).threshold
    if math.inf in units.values():
        raise InputError("This grammar's P* is infinite. Give P or times_asymptotic in [sizes].")
    return sorted(
        {max(1, round(min(x * units[key], 1e300))) for key, xs in grid.sizes.items() for x in xs}
    )

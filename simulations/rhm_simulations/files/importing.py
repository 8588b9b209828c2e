"""Other programs' results, brought into the result store."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from rhm_simulations.files.floors import warn_below_floor
from rhm_simulations.files.foreign import ForeignRun, Told
from rhm_simulations.files.grammars import load_grammar
from rhm_simulations.files.intake import Intake
from rhm_simulations.files.run_tables import read_run_table
from rhm_simulations.store.folder import Store
from rhm_simulations.store.tables import overview, run_table
from rhm_simulations.tasks.registry import task_named
from rhm_theory.exact.predictions import p_star
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import any_grammar
from rhm_theory.placement import PLACEMENTS
from rhm_theory.support.inputs import InputError, one_of, real_number
from rhm_theory.support.kinds import kind_of
from rhm_theory.support.outputs import OutputFolder
from rhm_theory.support.reprs import as_html, short_repr
from rhm_theory.support.storage import PathLike, existing_file

_STORED = re.compile(r"(^|/)(runs|histories|networks|grammars)/[0-9a-f]{16,}(/\w+)?\.\w+$")


@dataclass(frozen=True)
class Imported:
    """The runs that `import_runs` stored, and the reason for each file that it skipped."""

    runs: pd.DataFrame = field(repr=False)
    skipped: dict[str, str]

    __repr__ = short_repr

    def _repr_html_(self) -> str:
        return as_html(self, overview(self.runs))


def import_runs(
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    percent: bool | None = None,
    stop_loss: float = 0.01,
    merge: bool = False,
    placement: str | None = None,
    task: str | None = None,
    grammar: AnyGrammar | PathLike | None = None,
    bits: bool | None = None,
) -> Imported:
    """Read result files of the published codes, CSV tables of runs, and folders of either.

    Nothing that a file names is run. Importing a file again replaces all of its runs, and a copy
    of it adds nothing.

    Parameters
    ----------
    percent
        Whether tables give errors or accuracies in percent. By default a % sign, or values
        well above 1, show that they do.
    stop_loss
        A published code's run has converged if it met its own stopping threshold, or if its last
        training loss is at most this.
    merge
        Let rows of different tables form one series where their settings agree.
    placement
        "blocks" or "any", for runs of the sparse model whose files do not record it.
    task
        "next_token", "token" or "class", for the rows of tables that name none.
    grammar
        The one grammar, or its file, on which all the tables' runs were made. They then need no
        sizes. Otherwise the floor of a loss is that of the grammar which the row's seed draws.
    bits
        Whether tables give losses in bits, where a column's name does not end in _bits or _nats.
        By default they are read as nats, with a warning.
    """
    told = Told(
        percent,
        None if placement is None else one_of("placement", placement, PLACEMENTS),
        None if task is None else task_named(task).name,
        None if grammar is None else _grammar(grammar),
        bits,
    )
    stop_loss = real_number("stop_loss", stop_loss, 0)
    files = _files(paths if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths])
    intake, results = Intake(Store(out).prepare()), _Results(stop_loss, told)
    skipped, tables = {}, {}
    for file in files:
        try:
            if kind_of(existing_file(file, 2000)).is_pickled:
                results.read(file)
            else:
                table = read_run_table(file, told)
                _require_p_star(table.runs)
                warn_below_floor(file, [] if table.exported else table.runs)
                tables[file] = table
        except InputError as error:
            skipped[str(file)] = str(error)
    for file, table in tables.items():
        intake.add_table(file, table, merge)
    intake.add_results(dict(results.runs.values()))
    return Imported(run_table(intake.records.values()), skipped | results.repeated)


def _grammar(given: AnyGrammar | PathLike) -> AnyGrammar:
    return any_grammar(load_grammar(given) if isinstance(given, str | os.PathLike) else given)


def _files(paths: Iterable[PathLike]) -> list[Path]:
    files = []
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"{path} does not exist. Give result files, or folders of them.")
        inside = (x for x in path.rglob("[!.]*") if x.is_file() and not _is_ours(x, path))
        files += sorted(inside) if path.is_dir() else [path]
    return list(dict.fromkeys(files))


def _is_ours(file: Path, top: Path) -> bool:
    """Whether this toolkit stored or plotted it. An old runs.csv would undo a correction."""
    return bool(
        _STORED.search(file.as_posix())
        or any(part.startswith((".rhm-", ".git")) for part in file.relative_to(top).parts)
        or OutputFolder(file.parent, "plot").holds_own(file.name)
    )


def _require_p_star(runs: list[ForeignRun]) -> None:
    for model in {run.spec.model for run in runs}:
        if model.standard:
            p_star(model)  # a model whose P* overflows is surely a mistake


@dataclass
class _Results:
    """The published codes' runs, each read once however many files it has."""

    stop_loss: float
    told: Told
    runs: dict[str | None, tuple[Path, ForeignRun]] = field(default_factory=dict)
    repeated: dict[str, str] = field(default_factory=dict)
    _families: dict[Path, dict[Path, list[Path]]] = field(default_factory=dict)
    _covered: set[Path] = field(default_factory=set)

    def read(self, file: Path) -> None:
        from rhm_simulations.files.published import PublishedFile, checkpoint_families

        if file in self._covered:
            return
        if file.parent not in self._families:
            self._families[file.parent] = checkpoint_families(file.parent)
        try:
            published = PublishedFile.read(file, self._families[file.parent].get(file))
            self._covered.update(published.checkpoints)
            run = published.run(self.stop_loss, self.told)
        except InputError:
            raise
        except (
            LookupError,
            TypeError,
            ValueError,
            ArithmeticError,
            AttributeError,
            RuntimeError,
        ) as error:
            raise InputError(f"Its results are not laid out as expected ({error!r}).") from None
        _require_p_star([run])
        warn_below_floor(file, [run])
        self._keep(file, run)

    def _keep(self, file: Path, run: ForeignRun) -> None:
        """Of two files with the same options, seeds and output name, keep the further trained."""
        first = self.runs.setdefault(run.spec.identity, (file, run))
        if first[1].result != run.result:
            lost, kept = sorted([(file, run), first], key=lambda x: x[1].result.steps or 0)
            self.runs[run.spec.identity] = kept
            self.repeated[str(lost[0])] = (
                f"It has the options, seeds and output name of {kept[0]}, but another result. "
                "Import the two into different folders to keep both."
            )

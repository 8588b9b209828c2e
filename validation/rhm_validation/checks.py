"""Running a claim's experiment, and its outcome."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from rhm_simulations.workers.runner import Runner
from rhm_theory.support.inputs import InputError, one_of
from rhm_theory.support.reprs import as_html
from rhm_theory.support.storage import PathLike
from rhm_validation.claim import Claim
from rhm_validation.claims import CLAIMS
from rhm_validation.plots.legends import LegendChoice
from rhm_validation.plots.looks import either_spelling
from rhm_validation.verdicts import HOLDS, NOT_SUPPORTED, UNDECIDED, table_of

CHECKS = tuple(CLAIMS)


@dataclass(frozen=True)
class Check:
    """The outcome of one check.

    Attributes
    ----------
    claim, method
        What is tested, and how.
    table
        A row for each quantity: prediction, measurement, stderr, criterion and verdict. The
        first row is marked `decisive`, and it alone decides the claim.
    data
        The measurements behind the table and the figure.
    """

    name: str
    claim: str
    method: str = field(repr=False)
    table: pd.DataFrame = field(repr=False)
    data: pd.DataFrame = field(repr=False)

    @property
    def passed(self) -> bool:
        """Whether the claim holds."""
        return self.verdict == "pass"

    @property
    def verdict(self) -> str:
        """The decisive comparison in one word: "pass", "fail", or "skipped" if it is undecided."""
        marked = self.table.get("decisive", slice(None))  # a released table has no such column
        words = set(self.table["verdict"][marked])
        return next((word for word in ("fail", "pass") if word in words), "skipped")

    @property
    def outcome(self) -> str:
        """The verdict on the claim: "holds", "not supported" or "undecided at these sizes"."""
        return {"pass": HOLDS, "fail": NOT_SUPPORTED, "skipped": UNDECIDED}[self.verdict]

    @property
    def panels(self) -> tuple[str, ...]:
        """The names of the figure's panels, the main one first."""
        return tuple(claim_named(self.name).draw(self.data).panels)

    def _repr_html_(self) -> str:
        return as_html(self, self.table)

    def count(self, verdict: str) -> int:
        """How many comparisons have this verdict."""
        return int((self.table["verdict"] == verdict).sum())

    @either_spelling
    def plot(
        self,
        ax: Axes | Iterable[Axes] | None = None,
        *,
        panel: str | Iterable[str] | None = None,
        colours: Sequence[Any] | None = None,
        labels: Mapping[str, str] | None = None,
        legend: LegendChoice = True,
    ) -> Axes:
        """Draw the claim's figure, and return the first axes that was drawn on.

        Parameters
        ----------
        ax
            One axes gets the main panel, and several get the first `panels` in order. With none,
            a new pyplot figure gets them all.
        panel
            The name of the panel to draw instead, or a name for each axes.
        colours
            A list to take the place of the current colour cycle.
        labels
            New texts for entries of the legend, each under its present text.
        legend
            As for `plot_learning_curves`.
        """
        return (
            claim_named(self.name).draw(self.data).on(self.data, ax, panel, colours, labels, legend)
        )

    @classmethod
    def from_data(cls, name: str, data: pd.DataFrame) -> "Check":
        """Judge measurements that were saved earlier."""
        claim = claim_named(name)
        try:
            table = table_of(claim.judge(data))
        except (KeyError, IndexError, AttributeError) as error:
            raise InputError(
                f"The table lacks a column or row that the check {claim.name} needs ({error}). "
                f"Give that check's data, such as a report's {claim.name}_data.csv."
            ) from error
        statement, method = claim.restated(data) or (claim.statement, claim.method)
        return cls(claim.name, statement, method, table, data)


def check(
    name: str,
    *,
    out: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    **settings: Any,
) -> Check:
    """Run one of `CHECKS`, by default at the size of its figure in the gallery.

    Parameters
    ----------
    out, workers, scheduler, progress
        As for `rhm_simulations.sweep`.
    **settings
        The check's own, such as `models` and `grammars`. The gallery lists them, and so does the
        error for a wrong name.
    """
    claim = claim_named(name)
    chosen = claim.settings_with(settings)
    with Runner(out, workers=workers, scheduler=scheduler, progress=progress) as runner:
        return Check.from_data(name, claim.measure(runner, chosen))


def claim_named(name: str) -> Claim[Any]:
    return CLAIMS[one_of("check", name, CHECKS)]

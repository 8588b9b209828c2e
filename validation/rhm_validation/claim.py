"""What a claim is made of. Each module of `claims` builds one `Claim`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import pandas as pd

from rhm_simulations.workers.runner import Runner
from rhm_theory.support.inputs import InputError, one_of
from rhm_validation.plots.drawing import Drawing
from rhm_validation.references import RHM
from rhm_validation.verdicts import Verdict

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

S = TypeVar("S", bound="DataclassInstance")


class MissingData(InputError):
    """An experiment needs outside data, and the user has not said where they are."""


@dataclass(frozen=True, kw_only=True)
class Study(Generic[S]):
    """A table of measurements and its figure.

    Attributes
    ----------
    settings, tiny
        Two values of the experiment's own frozen dataclass: the size of the gallery's figure, and
        a size that the tests can run in about a second.
    measure
        Makes the table. Slow work goes through the runner, so that it is stored and reused.
    draw
        Gives the figure's panels, which need the table alone.
    """

    name: str
    settings: S
    tiny: S
    measure: Callable[[Runner, S], pd.DataFrame]
    draw: Callable[[pd.DataFrame], Drawing]

    def setting_names(self) -> list[str]:
        return [each.name for each in fields(self.settings)]

    def settings_with(self, changes: Mapping[str, Any]) -> S:
        """The gallery's settings, with `changes` laid over them."""
        known = self.setting_names()
        return replace(self.settings, **{one_of("setting", k, known): changes[k] for k in changes})


@dataclass(frozen=True, kw_only=True)
class Claim(Study[S]):
    """A statement, the experiment that tests it, and the criteria that decide it.

    Attributes
    ----------
    statement, method
        One sentence; and a paragraph on the experiment and its criteria. Both are plain text.
    judge
        Gives the verdicts, from the table alone. Exactly one of them is decisive.
    rivals
        {what would be so if the claim were false: a function that doctors a table to show it}.
        The first is the most plausible, and the tests demand that the decisive comparison rejects
        it. Each of the others must fail some comparison that the claim passes.
    ideal
        For a claim that the committed table does not bear out: doctors a table to follow the
        claim. It shows that the decisive comparison can pass, and the rivals start from it.
    restated
        Gives another statement and method for a table to which the usual ones do not apply.
    findings
        The gallery's account of the committed table, in Markdown. It computes what it quotes.
    references
        Where the claim comes from.
    protocol
        The protocol of the networks that the experiment trains, if it trains any.
    takes_grammars
        Whether the setting `model` or `models` accepts a Grammar as well as a Model.
    """

    statement: str
    method: str
    judge: Callable[[pd.DataFrame], Iterable[Verdict]]
    rivals: Mapping[str, Callable[[pd.DataFrame], pd.DataFrame]]
    findings: Callable[[pd.DataFrame], str]
    ideal: Callable[[pd.DataFrame], pd.DataFrame] | None = None
    restated: Callable[[pd.DataFrame], tuple[str, str] | None] = lambda _: None
    references: tuple[str, ...] = (RHM,)
    protocol: str | None = None
    takes_grammars: bool = False

"""The grammar of each row of a user's table: a given one, or the one that its seed draws."""

import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rhm_simulations.files.floors import floors_of, p_stars_of
from rhm_simulations.store.spec import RunSpec
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.grammar import Grammar
from rhm_theory.grammars.sources import grammar_of, model_of
from rhm_theory.support.inputs import InputError

SEEDS = {
    "grammar_seed": None,
    "seed_rules": "random-hierarchy-model",
    "seed": None,
    "seed_init": "hierarchy-learning",
}
"""Columns that may hold the grammar's seed, surest first, and the code whose name that is."""


@dataclass
class OwnGrammars:
    path: Path
    given: AnyGrammar | None
    column: str
    _drawn: dict[Any, AnyGrammar] = field(default_factory=dict)

    def described(self, spec: RunSpec) -> tuple[RunSpec, dict[str, Any]]:
        """The spec with its grammar, and the fields of its result that the grammar determines."""
        if (grammar := self.given) is not None:
            overlap = spec.may_overlap or None
            spec = replace(spec, origin="given", grammar=grammar.digest, may_overlap=overlap)
            return spec, floors_of(grammar, spec.task) | p_stars_of(grammar, spec.task)
        if not spec.task.score.has_steps:
            return spec, {}
        if (key := (spec.model, spec.seed)) not in self._drawn:
            self._drawn[key] = self._draw(spec)
        grammar = self._drawn[key]
        return replace(spec, grammar=grammar.digest), dict(floors_of(grammar, spec.task))

    def _draw(self, spec: RunSpec) -> AnyGrammar:
        if spec.seed is None or spec.origin == "uncorrelated":
            raise InputError(
                "the floor of a loss depends on the grammar. Give the seed of a random one in a "
                "column seed, or its file with --grammar."
            )
        if (code := SEEDS[self.column]) is None:
            return grammar_of(spec.model, spec.seed)
        if not self._drawn:
            warnings.warn(
                f"{self.path}: the floors are those of the grammars that {code} draws from "
                f"{self.column}. If this toolkit drew them, name the column grammar_seed.",
                stacklevel=2,
            )
        return Grammar.from_published_seed(model_of(spec.model), spec.seed, code=code)

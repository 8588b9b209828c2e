"""Inputs that differ only by a change of synonyms, or of layouts, at one level."""

from collections.abc import Sequence

import numpy as np

from rhm_simulations.seeds import generator
from rhm_theory.feasibility import require_synonyms
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.rules import Rules
from rhm_theory.grammars.strings import rules_at
from rhm_theory.support.inputs import Array, whole_number
from rhm_theory.support.memory import require_memory


class Derivations:
    """Random inputs, as the choices that made them.

    A node's choice of rule is a uniform number. So when a change above gives the node another
    symbol, it keeps its own choice: in an RHM, the rule with the same index.
    """

    def __init__(self, grammar: AnyGrammar, count: int, seed: int) -> None:
        model, self.grammar, self.rng = grammar.model, grammar, generator(seed, "swaps")
        model.require_fixed("Swapping synonyms", "Use swap_sensitivity, with swaps of your own.")
        size = 8 * count * model.d * 8
        require_memory(
            size, f"Swapping synonyms in {count:,} inputs", "Lower the number of samples."
        )
        if np.ptp(model.prior):
            self.labels = self.rng.choice(model.n_classes, count, p=model.prior)
        else:
            self.labels = self.rng.integers(model.n_classes, size=count)
        shapes = [(count, int(n)) for n in np.cumprod([1, *(x.s for x in model.levels[:-1])])]
        self.choices = [self.rng.random(shape) for shape in shapes]
        self.layouts = [
            x.placement.drawn(shape, self.rng)
            for x, shape in zip(model.levels, shapes, strict=True)
            if x.placement
        ]

    def tokens(self) -> Array:
        return self._derived(self.choices, self.layouts)

    def with_synonyms(self, level: int, position: int | None = None) -> Array:
        """Every node of the level takes another rule; or only the ancestor of one token."""
        model = self.grammar.model
        require_synonyms(model, whole_number("level", level, 1, model.L))
        choices, depth = list(self.choices), model.L - level
        other = self._other_choices(
            self.grammar._layers[depth], self._symbols(choices, depth), choices[depth]
        )
        nodes = other.shape[1]
        chosen = True if position is None else np.arange(nodes) == position * nodes // model.d
        choices[depth] = np.where(chosen, other, choices[depth])
        return self._derived(choices, self.layouts)

    def with_layouts(self, level: int) -> Array:
        """Every node of the level moves its children to other places of its window."""
        layouts, placement = list(self.layouts), self.grammar.model.levels[-level].placement
        moved = layouts[-level].copy()
        while placement and (same := (moved == layouts[-level]).all(axis=-1)).any():
            moved[same] = placement.drawn((int(same.sum()),), self.rng)
        layouts[-level] = moved
        return self._derived(self.choices, layouts)

    def _other_choices(self, rules: Rules, symbols: Array, choices: Array) -> Array:
        """Uniform numbers outside the intervals of the rules chosen. An only rule is kept."""
        chosen, fresh = rules_at(rules, symbols, choices), np.empty(choices.shape)
        order = np.argsort(chosen - rules.first[symbols], axis=None, kind="stable")
        fresh.flat[order] = self.rng.random(choices.size)
        width = rules.probability[chosen]
        start = rules.probability.cumsum()[chosen] - width - symbols
        fresh *= 1 - width
        return np.where(width < 1, fresh + width * (fresh >= start), choices)

    def _symbols(self, choices: Sequence[Array], depth: int) -> Array:
        symbols = self.labels[:, None]
        for rules, choice in zip(self.grammar._layers[:depth], choices, strict=False):
            symbols = rules.children[rules_at(rules, symbols, choice)].reshape(len(symbols), -1)
        return symbols

    def _derived(self, choices: Sequence[Array], layouts: Sequence[Array]) -> Array:
        model = self.grammar.model
        symbols = self._symbols(choices, model.L)
        if not layouts:
            return symbols
        places = np.zeros((len(symbols), 1), np.int64)
        for level, layout in zip(model.levels, layouts, strict=True):
            places = (places[..., None] * level.places + layout).reshape(len(symbols), -1)
        tokens = np.full((len(symbols), model.d), model.levels[-1].v)
        np.put_along_axis(tokens, places, symbols, axis=1)
        return tokens

"""Inference where rules differ in length, on a chart of the spans that can be yielded.

An item is a span together with a symbol that can yield it, or with the first few children of some
rules. Each item sums over edges, and an edge multiplies one or two earlier items. Few spans can be
yielded, so only those are listed. Values are logarithms, so that no string is too long for a float.
The places of all the inputs are numbered in one row, with one spare after each.
"""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from rhm_theory.exact.inference.evidence import Evidence
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.rules import Rules
from rhm_theory.grammars.strings import padded
from rhm_theory.support.inputs import Array, InputError
from rhm_theory.tuples import runs_of

MAX_EDGES = 6_000_000
"""Of one string's chart, which then takes under 1 GB."""
_CHUNK_EDGES, _FIRST_CHUNK_PLACES = 500_000, 4096


class _Lists(NamedTuple):
    """A list of rules for each prefix."""

    first: Array
    rule: Array

    @classmethod
    def of(cls, prefix: Array, rule: Array, prefixes: int) -> "_Lists":
        order = np.argsort(prefix, kind="stable")
        return cls(np.searchsorted(prefix[order], np.arange(prefixes + 1)), rule[order])

    def expanded(self, prefix: Array) -> tuple[Array, Array]:
        """Each index into `prefix`, beside each rule of its list."""
        counts = self.first[prefix + 1] - self.first[prefix]
        _require_room(int(counts.sum()))
        item, entry = runs_of(self.first[prefix], counts)
        return item, self.rule[entry]


class _Prefixes:
    """The beginnings of a level's rules, numbered anew for each length. The empty one is 0."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        with np.errstate(divide="ignore"):
            self.logs = np.log(rules.probability)
        self.longer: list[Array] = []
        """[length][prefix, child]: the prefix that is one longer, or −1."""
        self.going: list[_Lists] = []
        self.ended: list[_Lists] = []
        going, prefix, count = np.arange(len(rules)), np.zeros(len(rules), np.int64), 1
        for slot in range(rules.s):
            self.going.append(_Lists.of(prefix, going, count))
            cells, prefix = np.unique(
                prefix * rules.v + rules.children[going, slot], return_inverse=True
            )
            table, count = np.full((count, rules.v), -1), len(cells)
            table.flat[cells] = np.arange(count)
            self.longer.append(table)
            ends = rules.lengths[going] == slot + 1
            self.ended.append(_Lists.of(prefix[ends], going[ends], count))
            going, prefix = going[~ends], prefix[~ends]


@lru_cache(maxsize=4)
def _prefixes(grammar: AnyGrammar) -> list[_Prefixes]:
    return [_Prefixes(rules) for rules in grammar._placed]


class _Items(NamedTuple):
    """Sorted by their start. `label` is a symbol or a prefix, and `number` indexes the values."""

    start: Array
    end: Array
    label: Array
    number: Array


class _Edges(NamedTuple):
    """Those of the items numbered from `offset` on. Item k has edges first[k] to first[k + 1] − 1.

    Edges that finish a rule name it. Item 0 has the value 1, and stands in for no second factor.
    """

    offset: int
    first: Array
    left: Array
    right: Array
    weight: Array
    rule: Array | None

    @property
    def items(self) -> slice:
        return slice(self.offset, self.offset + len(self.first) - 1)

    def values(self, known: Array) -> Array:
        return np.asarray(known[self.left] + known[self.right] + self.weight)

    def by_edge(self, by_item: Array) -> Array:
        return by_item.repeat(np.diff(self.first))


class _TooLargeError(InputError):
    pass


def _require_room(edges: int) -> None:
    if edges > MAX_EDGES:
        raise _TooLargeError(
            f"The chart of one string has more than {MAX_EDGES:,} edges, which is the limit. Too "
            "many of its spans can be yielded: mask fewer tokens, or use shorter strings."
        )


def charts(grammar: AnyGrammar, evidence: Evidence) -> Iterator["Chart"]:
    """The inputs, in groups whose size follows that of the charts so far."""
    start, rows = 0, max(1, _FIRST_CHUNK_PLACES // evidence.width)
    while start < max(1, len(evidence)):
        try:
            chart = Chart(grammar, evidence.messages(slice(start, start + rows)))
        except _TooLargeError:
            if rows == 1:
                raise
            rows = max(1, rows // 8)
            continue
        yield chart
        start += rows
        rows = max(1, min(4 * rows, rows * _CHUNK_EDGES // (chart.edge_count + chart.places)))


class Chart:
    """Every span of some inputs that a symbol can yield. `symbols[k]` has those at depth k."""

    def __init__(self, grammar: AnyGrammar, leaves: Array) -> None:
        self.levels, self.v = _prefixes(grammar), grammar._placed[-1].v
        self.columns, self.width, self.inputs = leaves.shape
        self.stride, self.prior = self.width + 1, np.log(grammar.model.prior)
        self.places = self.inputs * self.stride
        self.padding = np.log(
            leaves[self.v].T if self.columns > self.v else np.zeros(leaves.T.shape[:2])
        )
        row, place, token = np.nonzero(leaves[: self.v].T)
        start = row * self.stride + place
        self.leaves = np.append(0.0, np.log(leaves[token, place, row]))
        self.count, self.edge_count = len(self.leaves), 0
        self.edges: list[_Edges] = []
        self.symbols = [_Items(start, start + 1, token, np.arange(1, self.count))]
        self.begun: list[list[_Items]] = []
        for depth in reversed(range(len(self.levels))):
            self._add_level(self.levels[depth], self.symbols[0], root=depth == 0)
        self._add_inputs(self.symbols[0])
        self.values = self._evaluated(best=False)
        self.log_likelihood = self._by_input(self.values)

    def _add_level(self, level: _Prefixes, below: _Items, *, root: bool) -> None:
        first = np.searchsorted(below.start, np.arange(self.places + 1))
        label = level.longer[0][0, below.label]
        kept = (label >= 0) & (below.start % self.stride == 0 if root else True)
        begun = [_Items(below.start[kept], below.end[kept], label[kept], below.number[kept])]
        for longer in level.longer[1:]:
            left = begun[-1]
            counts = (first[left.end + 1] - first[left.end]) * (longer.max(axis=1) >= 0)[left.label]
            _require_room(self.edge_count + int(counts.sum()))
            a, b = runs_of(first[left.end], counts)
            label = longer[left.label[a], below.label[b]]
            a, b, label = a[label >= 0], b[label >= 0], label[label >= 0]
            factors = left.number[a], below.number[b], np.zeros(len(a))
            begun.append(self._merged(left.start[a], below.end[b], label, *factors))
        parts = []
        for items, ended in zip(begun, level.ended, strict=True):
            k, rule = ended.expanded(items.label)
            parts.append((items.start[k], items.end[k], items.number[k], rule))
        start, end, number, rule = map(np.concatenate, zip(*parts, strict=True))
        factors = number, 0 * number, level.logs[rule]
        self.symbols.insert(0, self._merged(start, end, level.rules.parent[rule], *factors, rule))
        self.begun.insert(0, begun)

    def _add_inputs(self, roots: _Items) -> None:
        """An item for each possible input: a class, and then padding to the end of its row."""
        after = np.pad(self.padding[:, ::-1].cumsum(axis=1)[:, ::-1], ((0, 0), (0, 1)))
        weight = self.prior[roots.label] + after.ravel()[roots.end]
        factors = roots.number, 0 * roots.number, weight
        self.whole = self._merged(roots.start, roots.start, 0 * roots.label, *factors)

    def _merged(
        self,
        start: Array,
        end: Array,
        label: Array,
        left: Array,
        right: Array,
        weight: Array,
        rule: Array | None = None,
    ) -> _Items:
        """Add edges, with an item for each different span and label."""
        self.edge_count += len(start)
        _require_room(self.edge_count)
        keys = (start * self.stride + end - start) * (label.max(initial=0) + 1) + label
        order = np.flatnonzero(weight > -np.inf)
        order = order[np.argsort(keys[order], kind="stable")]
        first = np.flatnonzero(np.diff(keys[order], prepend=-1))
        factors = left[order], right[order], weight[order], None if rule is None else rule[order]
        self.edges.append(_Edges(self.count, np.append(first, len(order)), *factors))
        self.count, one = self.count + len(first), order[first]
        return _Items(
            start[one], end[one], label[one], np.arange(self.count - len(one), self.count)
        )

    def _evaluated(self, *, best: bool) -> Array:
        """Each item's sum over its edges, or with `best` their maximum."""
        known = np.append(self.leaves, np.empty(self.count - len(self.leaves)))
        for edges in (x for x in self.edges if len(x.left)):
            values = edges.values(known)
            known[edges.items] = top = np.maximum.reduceat(values, edges.first[:-1])
            if not best:
                shares = np.exp(values - edges.by_edge(top))
                known[edges.items] += np.log(np.add.reduceat(shares, edges.first[:-1]))
        return known

    def _by_input(self, known: Array) -> Array:
        found = np.full(self.inputs, -np.inf)
        found[self.whole.start // self.stride] = known[self.whole.number]
        return found

    @cached_property
    def _flows(self) -> tuple[Array, list[Array]]:
        """The posterior probability that each item, and each edge, is part of the parse."""
        flow, by_edge = np.zeros(self.count), []
        flow[self.whole.number] = 1
        for edges in reversed(self.edges):
            shares = np.exp(edges.values(self.values) - edges.by_edge(self.values[edges.items]))
            by_edge.append(shares * edges.by_edge(flow[edges.items]))
            for factor in (edges.left, edges.right):
                np.add.at(flow, factor, by_edge[-1])
        return flow, by_edge[::-1]

    def _table(self, items: _Items, places: Array, columns: int) -> Array:
        """The posterior of the items, by input, place and label. NaN for an impossible input."""
        cells = places * columns + items.label
        table = np.bincount(cells, self._flows[0][items.number], self.places * columns).astype(
            float
        )
        table = table.reshape(self.inputs, self.stride, columns)
        table[np.isneginf(self.log_likelihood)] = np.nan
        return table

    @property
    def classes(self) -> Array:
        return self._table(self.symbols[0], self.symbols[0].start, len(self.prior))[:, 0]

    def marginals(self) -> list[Array]:
        """Only the tokens', since the other nodes have no fixed places."""
        tokens = self._table(self.symbols[-1], self.symbols[-1].start, self.columns)
        ended = self._table(self.symbols[0], self.symbols[0].end, len(self.prior))
        tokens[..., self.v] = ended.sum(axis=2).cumsum(axis=1)
        return [tokens[:, :-1]]

    def rule_counts(self) -> list[Array]:
        """By depth, how often the possible inputs are expected to have used each rule."""
        used = [
            (x.rule, y)
            for x, y in zip(self.edges, self._flows[1], strict=True)
            if x.rule is not None
        ]
        return [
            np.bincount(*pair, len(x.rules))
            for pair, x in zip(used[::-1], self.levels, strict=True)
        ]

    def reach(self, depth: int) -> Array:
        """(input, place): whether symbols of this depth, side by side, yield all before it."""
        items, reached = self.symbols[depth], np.zeros(self.places, bool)
        first = np.searchsorted(items.start, np.arange(self.places + 1))
        new = np.arange(self.inputs) * self.stride
        while len(new):
            reached[new] = True
            new = np.unique(items.end[runs_of(first[new], first[new + 1] - first[new])[1]])
            new = new[~reached[new]]
        return reached.reshape(self.inputs, self.stride)

    def valid_levels(self) -> list[Array]:
        """By depth from the root, whether symbols of that depth yield the whole string."""
        ends = np.pad(
            np.isfinite(self.padding[:, ::-1].cumsum(axis=1))[:, ::-1],
            ((0, 0), (0, 1)),
            constant_values=True,
        )
        below = [(self.reach(k) & ends)[:, 1:].any(axis=1) for k in range(1, len(self.levels))]
        return [np.isfinite(self.log_likelihood), *below]

    def derivations(
        self, count: int, rng: np.random.Generator | None
    ) -> Iterator[tuple[Array, Array]]:
        """`count` parses of each possible input: drawn from the posterior, or the likeliest.

        By depth, it gives the rule of each node from the left, and last the tokens, each beside the
        number of its parse: input × `count` + copy.
        """
        known = self.values if rng else self._evaluated(best=True)
        item = self.whole.number.repeat(count)
        owner = (self.whole.start[:, None] // self.stride * count + np.arange(count)).ravel()
        for edges in reversed(self.edges):
            here = np.flatnonzero((item >= edges.items.start) & (item < edges.items.stop))
            chosen = self._chosen(edges, item[here] - edges.offset, known, rng)
            if edges.rule is not None:
                yield edges.rule[chosen], owner[here]
            pairs = np.stack([item, 0 * item], axis=1)
            pairs[here, 0], pairs[here, 1] = edges.left[chosen], edges.right[chosen]
            item, owner = pairs[pairs > 0], owner[np.nonzero(pairs)[0]]
        yield self.symbols[-1].label[item - 1], owner

    @staticmethod
    def _chosen(edges: _Edges, item: Array, known: Array, rng: np.random.Generator | None) -> Array:
        """One edge of each item. Noise of Gumbel's law makes the largest a draw."""
        counts = edges.first[item + 1] - edges.first[item]
        asking, edge = runs_of(edges.first[item], counts)
        values = edges.values(known)[edge] + (rng.gumbel(size=len(edge)) if rng else 0)
        return np.asarray(edge[np.lexsort((-values, asking))[counts.cumsum() - counts]])

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        *_, (tokens, owner) = self.derivations(count, rng)
        drawn = padded(tokens, owner, self.inputs * count, self.width, self.v)
        drawn = drawn.reshape(self.inputs, count, self.width)
        return np.where(np.isfinite(self.log_likelihood)[:, None, None], drawn, -1)

    def next_laws(self, level: None = None) -> Array:
        """(input, place, symbol). `before` is ln P(the tokens so far, and a node starts here)."""
        before = np.full((self.places, len(self.prior)), -np.inf)
        before[:: self.stride] = self.prior
        for x, begun in zip(self.levels, self.begun, strict=True):
            live, below = (
                before.max(axis=1) > -np.inf,
                np.full((self.places, x.rules.v), -np.inf),
            )
            empty = _Items(starts := np.flatnonzero(live), starts, 0 * starts, 0 * starts)
            for slot, (items, going) in enumerate(zip([empty, *begun], x.going, strict=False)):
                useful = np.flatnonzero(live[items.start])
                for some in np.array_split(
                    useful, 1 + len(useful) * int(np.diff(going.first).max()) // MAX_EDGES
                ):
                    k, rule = going.expanded(items.label[some])
                    k, parent = some[k], x.rules.parent[rule]
                    values = before[items.start[k], parent] + self.values[items.number[k]]
                    cells = items.end[k] * x.rules.v + x.rules.children[rule, slot]
                    possible = values > -np.inf
                    np.logaddexp.at(
                        below.reshape(-1), cells[possible], (values + x.logs[rule])[possible]
                    )
            before = below
        roots, ended = self.symbols[0], np.full((self.inputs, self.stride), -np.inf)
        np.logaddexp.at(
            ended.reshape(-1), roots.end, self.prior[roots.label] + self.values[roots.number]
        )
        for place in np.flatnonzero(np.isfinite(self.padding).any(axis=0)):
            ended[:, place + 1] = np.logaddexp(
                ended[:, place + 1], ended[:, place] + self.padding[:, place]
            )
        logs = np.dstack([before.reshape(self.inputs, self.stride, self.v), ended])[:, :-1]
        laws = np.exp(logs - logs.max(axis=2, keepdims=True))
        return np.asarray(laws / laws.sum(axis=2, keepdims=True))

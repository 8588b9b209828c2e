"""Soft evidence and next tokens against a hard posterior, and spans against NLTK."""

import sys
from functools import partial

import nltk
import numpy as np

import rhm_simulations as sim
import rhm_theory as rhm
from benchmarks.timing import medians, peak_bytes, seconds

_LONG_STRING = """
import rhm_simulations as sim, rhm_theory as rhm
grammar = rhm.LayeredGrammar.random(rhm.Family("varying", v=3, m2=1, m3=2, L=8, n_classes=1))
data = sim.sample(grammar, 1000)
row = abs(data.lengths - 2000).argmin()
string = data.tokens[row, : data.lengths[row] + 1]
assert rhm.posterior(grammar, string).log_likelihood > -1e5 and len(string) > 1950
assert rhm.next_token(grammar, string).min() >= 0
"""


def _fixed_tree(model: rhm.Model) -> None:
    grammar = rhm.Grammar.random(model)
    tokens = sim.sample(grammar, 2**18 // model.d).tokens
    evidence = rhm.corrupt(grammar, tokens, noise="uniform", strength=0.2)
    hard, soft, causal = medians(
        partial(rhm.posterior, grammar, tokens),
        partial(rhm.posterior, grammar, evidence=evidence),
        partial(rhm.next_token, grammar, tokens),
        rounds=9,
    )
    print(f"d = {model.d}: hard {hard:.3f} s, soft {soft / hard:.2f}x, next {causal / hard:.2f}x")


def _spans(L: int) -> None:
    """NLTK lists every parse, so it gives only the likelihood, and only of short strings."""
    grammar = rhm.LayeredGrammar.random(rhm.Family("varying", v=3, m2=1, m3=2, L=L, n_classes=1))
    data, parser = (
        sim.sample(grammar, 5),
        nltk.InsideChartParser(nltk.PCFG.fromstring(str(grammar))),
    )
    strings = [row[row < 3] for row in data.tokens]

    def by_nltk() -> list[float]:
        words = ([grammar.tokens[x] for x in string] for string in strings)
        return [sum(tree.prob() for tree in parser.parse(x)) for x in words]

    def ours() -> list[float]:
        return [float(np.exp(rhm.posterior(grammar, x).log_likelihood)) for x in strings]

    np.testing.assert_allclose(ours(), by_nltk())
    slow, fast = medians(by_nltk, ours, rounds=3)
    length = np.mean([len(x) for x in strings])
    print(f"{length:.0f} tokens: {fast / 5 * 1e3:.1f} ms a string, {slow / fast:.0f}x NLTK's speed")


def main() -> None:
    for L in (5, 10):
        _fixed_tree(rhm.Model(v=16, m=4, L=L))
    for L in (4, 5):
        _spans(L)
    print(
        f"a string of 2000 tokens: {peak_bytes([sys.executable, '-c', _LONG_STRING]) / 1e9:.2f} GB"
    )
    for v, m in ((32, 8), (16, 4), (16, 12)):
        for noise in ("mask", "uniform", "belief"):
            find = partial(rhm.critical_noise, rhm.Model(v=v, m=m, L=3), noise=noise)
            print(f"critical {noise}, v = {v}, m = {m}: {find():.3f} in {seconds(find):.1f} s")

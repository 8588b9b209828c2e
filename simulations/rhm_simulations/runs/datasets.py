"""The examples of one run. They depend on the task and the data seed, and never on the learner."""

from collections.abc import Iterator
from dataclasses import dataclass

from rhm_simulations.data.sampler import Sample, sample, split
from rhm_simulations.learners.base import Method
from rhm_simulations.seeds import derive_seed, generator
from rhm_theory.feasibility import p_max_capped, require_distinct
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import InputError


def held_out_size(model: Sizes, P: int, method: Method) -> int:
    """The size of the test set: what was asked for, or what P different inputs leave."""
    if method.replace:
        return method.test_size
    require_distinct(model, 1)
    if (size := p_max_capped(model, P + method.test_size) - P) < 1:
        raise InputError(
            f"P = {P:,} leaves none of the P_max = {size + P:,} different inputs for testing. "
            f"Give a P of at most {size + P - 1:,}, or sample with replacement."
        )
    return size


@dataclass(frozen=True)
class Examples:
    grammar: AnyGrammar
    P: int
    method: Method
    seed: int

    def training_and_test(self) -> tuple[Sample, Sample]:
        """Online there is no training set, and the test set stands in for it."""
        size = held_out_size(self.grammar.model, self.P, self.method)
        if self.method.online:
            return (self._posed(sample(self.grammar, size, derive_seed(self.seed, "test"))),) * 2
        if self.method.replace:
            both = sample(self.grammar, self.P + size, self.seed)
            data, test = both[: self.P], both[self.P :]
        else:
            data, test = split(self.grammar, self.P, size, self.seed)
        return self._flipped(self._posed(data), self.seed), self._posed(test)

    def validation(self) -> Sample:
        seed = derive_seed(self.seed, "validation")
        return self._posed(sample(self.grammar, self.method.test_size, seed))

    def blocks(self, size: int) -> Iterator[Sample]:
        for start in range(0, self.P, size):
            seed = derive_seed(self.seed, "online", start)
            drawn = sample(self.grammar, min(size, self.P - start), seed, threads=1)
            yield self._flipped(self._posed(drawn), seed)

    def _posed(self, drawn: Sample) -> Sample:
        return self.method.task.examples(self.grammar.model, drawn)

    def _flipped(self, data: Sample, seed: int) -> Sample:
        if not self.method.label_noise:
            return data
        rng, labels = generator(seed, "flips"), data.labels.copy()
        outputs = self.method.task.shape(self.grammar.model).n_outputs
        rows = rng.choice(len(labels), round(self.method.label_noise * len(labels)), replace=False)
        labels[rows] = (labels[rows] + rng.integers(1, outputs, len(rows))) % outputs
        return Sample(data.tokens, labels)

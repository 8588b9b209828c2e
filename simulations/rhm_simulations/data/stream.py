"""Fresh batches without end, for a training loop of your own."""

import os
from collections.abc import Iterator
from itertools import count
from typing import Any

import torch
from torch import Tensor, distributed
from torch.utils.data import IterableDataset, get_worker_info

from rhm_simulations.data.sampler import sample
from rhm_simulations.seeds import derive_seed
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import any_grammar
from rhm_theory.support.inputs import whole_number

_BLOCK_TOKENS = 2**17


def stream(
    grammar: AnyGrammar, batch_size: int = 128, seed: int = 0
) -> IterableDataset[tuple[Tensor, Tensor]]:
    """An endless torch data set of int64 batches (tokens, labels), in constant memory.

    Iterate over it, or give it to ``DataLoader(stream, batch_size=None)``. Each worker and each
    distributed rank draws its own inputs, independently of the others. Iterating again starts
    the same inputs again.
    """
    return _Stream(
        any_grammar(grammar), whole_number("batch_size", batch_size), whole_number("seed", seed, 0)
    )


class _Stream(IterableDataset[tuple[Tensor, Tensor]]):
    def __init__(self, grammar: AnyGrammar, batch_size: int, seed: int) -> None:
        self.grammar, self.batch_size, self.seed = grammar, batch_size, seed
        self.sender: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker belongs to no process group, so it is told its parent's rank."""
        return {**vars(self), "sender": _rank()}

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        worker, size = get_worker_info(), self.batch_size
        rank = self.sender if worker and self.sender is not None else _rank()
        rows = size * max(1, _BLOCK_TOKENS // (size * self.grammar.model.d))
        for block in count():
            seed = derive_seed(self.seed, "stream", rank, worker.id if worker else 0, block)
            data = sample(self.grammar, rows, seed, threads=1)
            for start in range(0, rows, size):
                tokens, labels = (
                    data.tokens[start : start + size],
                    data.labels[start : start + size],
                )
                yield torch.from_numpy(tokens.astype("int64")), torch.from_numpy(labels.copy())


def _rank() -> int:
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank()
    return int(os.environ.get("RANK", "0"))

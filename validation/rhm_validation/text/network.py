"""A small classifier of sentences, and its training."""

import numpy as np
import torch
from torch import Tensor, nn

from rhm_simulations.seeds import GLOBAL_GENERATORS
from rhm_theory.support.inputs import Array
from rhm_validation.text.corpus import PADDING

TARGET_LOSS = 0.05
_EMBEDDING, _WIDTH, _BATCH, _RATE, _MAX_EPOCHS = 32, 64, 64, 1e-2, 200


class BagOfWords(nn.Module):
    """The mean of a sentence's word vectors, a ReLU layer named "hidden", and one logit."""

    def __init__(self, words: int, seed: int) -> None:
        super().__init__()
        with GLOBAL_GENERATORS, torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.embed = nn.EmbeddingBag(words, _EMBEDDING, padding_idx=PADDING)
            nn.init.normal_(self.embed.weight, std=0.1)  # small, so that training outweighs it
            self.hidden = nn.Sequential(nn.Linear(_EMBEDDING, _WIDTH), nn.ReLU())
            self.readout = nn.Linear(_WIDTH, 1)

    def forward(self, tokens: Tensor) -> Tensor:
        logits: Tensor = self.readout(self.hidden(self.embed(tokens)))
        return logits[:, 0]


def fit(network: nn.Module, tokens: Array, labels: Array, rng: np.random.Generator) -> bool:
    """Train with Adam until the training loss is below `TARGET_LOSS`; say whether it got there."""
    x, y = torch.from_numpy(tokens), torch.from_numpy(labels).float()
    optimiser = torch.optim.Adam(network.parameters(), _RATE, fused=True)
    loss = nn.BCEWithLogitsLoss()
    for _ in range(_MAX_EPOCHS):
        for batch in torch.from_numpy(rng.permutation(len(x))).split(_BATCH):
            optimiser.zero_grad()
            loss(network(x[batch]), y[batch]).backward()
            optimiser.step()
        with torch.no_grad():
            if loss(network(x), y) < TARGET_LOSS:
                return True
    return False


def error_rate(network: nn.Module, tokens: Array, labels: Array) -> float:
    with torch.no_grad():
        return float(np.mean((network(torch.from_numpy(tokens)).numpy() > 0) != labels))

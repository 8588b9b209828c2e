"""One step of gradient descent on a two-layer network that sees one patch."""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from rhm_simulations.data.counts import counter
from rhm_simulations.measure.means import Measured, ratio_of_means
from rhm_simulations.measure.trials import each_place, each_trial
from rhm_simulations.seeds import generator
from rhm_theory.feasibility import require_synonyms
from rhm_theory.grammars.base import AnyGrammar
from rhm_theory.grammars.sources import Source, sizes_of
from rhm_theory.model import Model
from rhm_theory.support.inputs import Array, whole_number
from rhm_theory.support.memory import require_memory
from rhm_theory.units import Place

_RATE = 0.1  # times H. A step is then too small to switch a ReLU off, and the rate cancels.


class OneStepNetwork(nn.Module):
    """f(μ) = a · relu(W one_hot(μ)) / H, with W = 1 and a frozen, centred Gaussian readout a.

    Its input is a patch's row in ``grammar.patches()``. Invalid tuples never get a gradient, so
    they have no weights. Without the centring, a finite H would add a false signal. A fixed
    bias makes the first guess the prior.
    """

    readout: Tensor
    bias: Tensor

    def __init__(self, model: Source, width: int, *, seed: int = 0) -> None:
        super().__init__()
        sizes, width = sizes_of(model), whole_number("width", width, 2)
        patches = (
            len(model.patches())
            if isinstance(model, AnyGrammar)
            else sizes.levels[-1].rules * sizes.levels[-1].layouts
        )
        size = 64 * (patches + sizes.n_classes) * width + 48 * patches * sizes.n_classes
        require_memory(size, f"A network of width {width:,}", "Lower the width, v or m.")
        self.weight = nn.Parameter(torch.ones(patches, width, dtype=torch.float64))
        readout = generator(seed, "readout").standard_normal((width, sizes.n_classes))
        self.register_buffer("readout", torch.from_numpy(readout - readout.mean(axis=0)))
        with np.errstate(divide="ignore"):
            bias = np.log(sizes.prior / sizes.prior.max()).clip(min=-700)
        self.register_buffer("bias", torch.from_numpy(bias), persistent=False)

    def hidden(self, patches: Tensor | slice) -> Tensor:
        return torch.relu(self.weight[patches])

    def forward(self, patches: Tensor | slice) -> Tensor:
        return self.hidden(patches) @ self.readout / len(self.readout) + self.bias

    def step_on_samples(self, patches: Tensor, labels: Tensor) -> None:
        """One full-batch step on the mean cross-entropy."""
        self._descend(nn.functional.cross_entropy(self(patches), labels))

    def step_on_counts(self, counts: Tensor, *, inputs: int | None = None) -> None:
        """The same step, from the number N(μ, α) of samples with each patch and label.

        `inputs` is the number of samples, where some have an empty patch.
        """
        log_probabilities = self(slice(None)).log_softmax(dim=1)
        self._descend(
            -(counts * log_probabilities).sum()
            / (counts.sum() if inputs is None else float(inputs))
        )

    def _descend(self, loss: Tensor) -> None:
        (gradient,) = torch.autograd.grad(loss, self.weight)
        with torch.no_grad():
            self.weight.sub_(_RATE * len(self.readout) * gradient)


def sensitivity_after_one_step(
    source: Source, P: int, place: Place, replace: bool, trials: int, width: int, seed: int
) -> Measured:
    model = sizes_of(source)
    model.require_fixed("The one-step network", "Use measure_correlation, with a window.")
    model.require_classes("The one-step network")
    require_synonyms(model, 1)
    counts, changes = cache(lambda at: counter(model, P, at, replace, "direct")), []
    for grammar, trial_seed in each_trial(source, trials, seed, P):
        tables = (counts(at)(grammar, trial_seed) for at in each_place(model, place, trial_seed))
        changes.append(np.mean([_changes(grammar, N, P, width, trial_seed) for N in tables], 0))
    return ratio_of_means(*np.transpose(changes))


def _changes(grammar: AnyGrammar, N: Array, P: int, width: int, seed: int) -> tuple[float, float]:
    """Half the mean squared difference between synonyms, and between any two patches."""
    network, model = OneStepNetwork(grammar, width, seed=seed), grammar.model
    network.step_on_counts(torch.from_numpy(N), inputs=P)
    with torch.no_grad():
        hidden = network.hidden(slice(None)).numpy()
    # The mean squared difference over distinct pairs is twice the unbiased variance.
    if isinstance(model, Model):  # whose synonyms come in equal runs
        synonyms = hidden.reshape(model.levels[-1].parents, -1, hidden.shape[1]).var(1, ddof=1)
    else:
        synonyms = np.array([hidden[x].var(0, ddof=1) for x in grammar._layers[-1].synonyms()])
    return synonyms.mean(), hidden.var(axis=0, ddof=1).mean()

"""One step of gradient descent on a two-layer network that sees one patch."""

import numpy as np
import torch
from torch import Tensor, nn

from rhm_simulations.data.counts import counter
from rhm_simulations.measure.means import Measured, ratio_of_means
from rhm_simulations.measure.trials import each_trial
from rhm_simulations.seeds import generator
from rhm_theory.feasibility import require_synonyms
from rhm_theory.grammars.grammar import Grammar
from rhm_theory.grammars.sources import model_of
from rhm_theory.model import Model
from rhm_theory.support.inputs import whole_number
from rhm_theory.support.memory import require_memory

_RATE = 0.1  # times H. A step is then too small to switch a ReLU off, and the rate cancels.


class OneStepNetwork(nn.Module):
    """f(μ) = a · relu(W one_hot(μ)) / H, with W = 1 and a frozen, centred Gaussian readout a.

    Its input is a patch's row in ``grammar.patches()``. Invalid tuples never get a gradient, so
    they have no weights. Without the centring, a finite H would add a false signal.
    """

    readout: Tensor

    def __init__(self, model: Model, width: int, *, seed: int = 0) -> None:
        super().__init__()
        patches, width = (
            model.levels[-1].parents * model.levels[-1].m,
            whole_number("width", width, 2),
        )
        size = 64 * (patches + model.n_classes) * width + 48 * patches * model.n_classes
        require_memory(size, f"A network of width {width:,}", "Lower the width, v or m.")
        self.weight = nn.Parameter(torch.ones(patches, width, dtype=torch.float64))
        readout = generator(seed, "readout").standard_normal((width, model.n_classes))
        self.register_buffer("readout", torch.from_numpy(readout - readout.mean(axis=0)))

    def hidden(self, patches: Tensor | slice) -> Tensor:
        return torch.relu(self.weight[patches])

    def forward(self, patches: Tensor | slice) -> Tensor:
        return self.hidden(patches) @ self.readout / len(self.readout)

    def step_on_samples(self, patches: Tensor, labels: Tensor) -> None:
        """One full-batch step on the mean cross-entropy."""
        self._descend(nn.functional.cross_entropy(self(patches), labels))

    def step_on_counts(self, counts: Tensor) -> None:
        """The same step, from the number N(μ, α) of samples with each patch and label."""
        log_probabilities = self(slice(None)).log_softmax(dim=1)
        self._descend(-(counts * log_probabilities).sum() / counts.sum())

    def _descend(self, loss: Tensor) -> None:
        (gradient,) = torch.autograd.grad(loss, self.weight)
        with torch.no_grad():
            self.weight.sub_(_RATE * len(self.readout) * gradient)


def measure_one_step(
    source: Model | Grammar,
    P: int,
    *,
    position: int = 0,
    replace: bool = True,
    trials: int = 200,
    width: int = 256,
    seed: int = 0,
) -> Measured:
    """Measure what `rhm_theory.one_step_sensitivity` predicts, by autograd.

    Each trial draws a training set's counts, a readout and, for a Model, a grammar. The result
    is the mean squared change of the hidden activations between two synonyms, over that between
    any two valid patches. The cost does not depend on P, which may be up to 10^15.
    """
    model = model_of(source)
    require_synonyms(model, 1)
    counts, changes = counter(model, P, "patch", position, 0, replace, "direct"), []
    for grammar, trial_seed in each_trial(source, trials, seed, P):
        network = OneStepNetwork(model, width, seed=trial_seed)
        network.step_on_counts(torch.from_numpy(counts(grammar, trial_seed)))
        with torch.no_grad():
            hidden = network.hidden(slice(None)).numpy()
        # The mean squared difference over distinct pairs is twice the unbiased variance.
        synonyms = hidden.reshape(-1, model.levels[-1].m, hidden.shape[1]).var(axis=1, ddof=1)
        changes.append((synonyms.mean(), hidden.var(axis=0, ddof=1).mean()))
    return ratio_of_means(*np.transpose(changes))

"""Every learner, by name."""

from rhm_simulations.learners.base import Method
from rhm_simulations.learners.methods.clustering import Clustering
from rhm_simulations.learners.methods.feedforward import CNN, LCN, MLP, Shallow
from rhm_simulations.learners.methods.modules import OwnNetwork, Transformer
from rhm_simulations.learners.methods.ntk import KernelRegression

_METHODS: tuple[type[Method], ...] = (
    *(CNN, LCN, Shallow, MLP),
    *(Transformer, OwnNetwork),
    *(KernelRegression, Clustering),
)
METHODS = {method.name: method for method in _METHODS}

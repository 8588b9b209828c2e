"""Every learner, by name."""

from rhm_simulations.learners.base import Method
from rhm_simulations.learners.methods.clustering import Clustering
from rhm_simulations.learners.methods.cooccurrence import Cooccurrence
from rhm_simulations.learners.methods.em import EM
from rhm_simulations.learners.methods.feedforward import CNN, LCN, MLP, Shallow
from rhm_simulations.learners.methods.ntk import KernelRegression
from rhm_simulations.learners.methods.own_network import OwnNetwork
from rhm_simulations.learners.methods.transformers import GPT, Transformer

_METHODS: tuple[type[Method], ...] = (
    *(CNN, LCN, Shallow, MLP),
    *(Transformer, GPT, OwnNetwork),
    *(KernelRegression, Clustering, Cooccurrence, EM),
)
METHODS = {method.name: method for method in _METHODS}

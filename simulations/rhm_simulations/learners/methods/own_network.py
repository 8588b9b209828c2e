"""A user's torch module as a learner."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from rhm_simulations.learners.methods.modules import ModuleLearner
from rhm_simulations.own_code import OwnCode
from rhm_simulations.precision import default_dtype
from rhm_simulations.shape import Shape
from rhm_simulations.wording import ASK, Stored
from rhm_theory.sizes import Sizes
from rhm_theory.support.inputs import InputError, one_of

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True, kw_only=True)
class OwnNetwork(ModuleLearner):
    """`width` and `depth`, if they are given, go to the function with its other arguments."""

    name = "network"
    network: OwnCode
    arguments: Mapping[str, Any] = field(default_factory=dict)
    width: int | None = None
    depth: int | None = None
    layout: str = "channels_last"

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_arguments(self.network.function, self.network.name, self._keywords())

    @classmethod
    def defaults(cls, model: Sizes, given: Mapping[str, Any]) -> dict[str, Any]:
        if "network" not in given:
            raise InputError('The learner "network" needs your function. Give network=build.')
        return super().defaults(model, given)

    def build(self, shape: Shape) -> "torch.nn.Module":
        """Weights that the function did not make are copied, so that no run trains another's."""
        from rhm_simulations.learners.networks.built import share_weights
        from rhm_simulations.learners.training.autograd import copied

        trial, module = self._trial(shape), self._called(shape)
        return copied(module) if share_weights(trial, module) else module

    def _checked(self, shape: Shape) -> "torch.nn.Module":
        from rhm_simulations.learners.networks.checks import check_causal

        module = super()._checked(shape)
        if shape.per_position:
            check_causal(module, shape, self.layout)
        return module

    def built(self, shape: Shape) -> dict[str, str]:
        from rhm_simulations.learners.networks.built import built_fingerprint

        first, second = self._trial(shape), self._trial(shape)
        return {"network_built": built_fingerprint(first, second, self.network.folder)}

    @property
    def dtype(self) -> str:
        return self.network.dtype

    def _trial(self, shape: Shape) -> "torch.nn.Module":
        """A build at a fixed seed. It comes first, so that no run's seed fills a user's cache."""
        import torch

        from rhm_simulations.learners.training.autograd import own_random_state

        with own_random_state(torch.device("cpu"), 0), default_dtype(self.dtype):
            return self._called(shape)

    def _called(self, shape: Shape) -> "torch.nn.Module":
        import torch

        module = self.network(shape, **copy.deepcopy(self._keywords()))
        if not isinstance(module, torch.nn.Module) or next(module.parameters(), None) is None:
            raise InputError(
                f"The network's function returned a {type(module).__name__} with no weights. "
                "Return a torch.nn.Module that has parameters."
            )
        return module

    @classmethod
    def describe(cls, stored: Stored, model: Sizes) -> Iterator[str]:
        stored.read |= {"network_built", "arguments_python"}  # which only tell runs apart
        yield (
            "The learner was our own PyTorch module, built by {network} (code fingerprint "
            f"{{network_code}}). {ASK}"
        )
        yield cls.describe_inputs(stored.take("layout"))

    def _keywords(self) -> dict[str, Any]:
        sizes = {"width": self.width, "depth": self.depth}
        return {**self.arguments, **{name: size for name, size in sizes.items() if size}}


def _check_arguments(function: Callable[..., Any], name: str, keywords: Mapping[str, Any]) -> None:
    if hasattr(function, "parameters") and not isinstance(function, type):
        raise InputError(
            "Each run needs a fresh network, and this one is built already. "
            "Give a function that builds it, such as network=lambda shape: MyNetwork(...)."
        )
    signature = inspect.signature(function)
    try:
        signature.bind(None, **keywords)
    except TypeError as error:
        options = [x.name for x in fields(OwnNetwork)]
        for unknown in keywords.keys() - signature.parameters.keys() - set(options):
            one_of(
                f"option, or argument of {name},", unknown, [*signature.parameters, *options][1:]
            )
        call = ", ".join(["shape", *(f"{key}=..." for key in keywords)])
        raise InputError(
            f"{name} cannot be called with ({call}): {error}. Make them agree."
        ) from None

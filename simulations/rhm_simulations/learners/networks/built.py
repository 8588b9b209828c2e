"""What a user's function really builds, which may come from a file or from an earlier call."""

from collections.abc import Iterator
from typing import Any

from torch import nn

from rhm_simulations.own_code.fingerprint import Fingerprint


def built_fingerprint(first: nn.Module, second: nn.Module, folder: str) -> str:
    """A hash of what two builds from one seed share, which leaves out clocks and counters."""
    walk = Fingerprint(folder)
    one, other = ({walk.of(x) for x in _contents(module)} for module in (first, second))
    return walk.of(one & other)


def _contents(module: nn.Module) -> Iterator[tuple[Any, ...]]:
    yield from module.named_parameters()
    yield from module.named_buffers()
    for place, (name, part) in enumerate(module.named_modules(remove_duplicate=False)):
        yield place, name, type(part).__name__
        for key in vars(part).keys() - {"_modules", "_parameters", "_buffers"}:
            yield name, key, vars(part)[key]


def share_weights(first: nn.Module, second: nn.Module) -> bool:
    """Whether training one would change the other."""
    return bool(_places(first) & _places(second))


def _places(module: nn.Module) -> set[int]:
    tensors = [*module.parameters(), *module.buffers()]
    filled = (x for x in tensors if not nn.parameter.is_lazy(x) and not x.is_sparse and x.numel())
    return {*map(id, tensors), *(x.untyped_storage().data_ptr() for x in filled)}

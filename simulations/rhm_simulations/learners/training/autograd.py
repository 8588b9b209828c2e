"""Training any torch module, on any device."""

import copy
import random
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rhm_simulations.data.sampler import Sample
from rhm_simulations.feeding import REMEMBERED, caller, encoder, like_inputs
from rhm_simulations.seeds import GLOBAL_GENERATORS
from rhm_simulations.shape import Shape
from rhm_theory.support.inputs import Array, InputError

_ENCODED_ENTRIES = 2**17  # batches are encoded together, as many as stay in the cache
_PREDICTED_ROWS = 512


def torch_device(name: str) -> torch.device:
    """The device that `name` means, if this machine has it."""
    try:
        device = torch.device(name)
    except RuntimeError:
        raise InputError(f"Unknown device {name!r}. Give cpu, cuda, cuda:N or mps.") from None
    if device.type != "cpu":
        present = (
            torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
        )
        count = torch.accelerator.device_count() if present and present.type == device.type else 0
        if (device.index or 0) >= count:
            raise InputError(
                f"The device {name!r} is not available: torch {torch.__version__} finds {count} "
                f"{device.type} GPUs here. Use the device cpu, or a GPU build of torch on a "
                "machine that has one."
            )
    return device


@contextmanager
def own_random_state(device: torch.device, seed: int | None = None) -> Iterator[None]:
    """A block that leaves the global random states as they were, and may start from a seed.

    A user's module may draw from numpy's or Python's, as well as from torch's. Torch uses one
    thread in the block, so that the number of cores cannot matter.
    """
    gpus = [] if device.type == "cpu" else [device]
    kind = device.type if gpus else "cuda"
    with GLOBAL_GENERATORS, torch.random.fork_rng(gpus, device_type=kind), one_thread():
        of_numpy, of_python = np.random.get_state(legacy=False), random.getstate()  # noqa: NPY002
        if seed is not None:
            (torch.manual_seed if gpus else torch.default_generator.manual_seed)(seed)
            np.random.seed(seed % 2**32)  # noqa: NPY002
            random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(of_numpy)  # noqa: NPY002
            random.setstate(of_python)


@contextmanager
def one_thread(wanted: bool = True) -> Iterator[None]:
    before = torch.get_num_threads()
    if not wanted or before == 1:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def copied(module: nn.Module) -> nn.Module:
    """A deep copy, also of a module that keeps its activations, which torch refuses to copy."""
    with _DetachingCopies():
        return copy.deepcopy(module)


class _DetachingCopies(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **(kwargs or {}))


@dataclass(frozen=True, eq=False)
class ModuleCopy:
    kept: nn.Module

    def module(self) -> nn.Module:
        return taking_arrays(copy.deepcopy(self.kept).cpu().eval())

    def arrays(self) -> dict[str, Array]:
        return {name: _as_array(name, x) for name, x in self.kept.state_dict().items()}


def _as_array(name: str, value: object) -> Array:
    """Numpy has no bfloat16 or float8, and float32 holds them exactly."""
    if not isinstance(value, Tensor) or value.layout != torch.strided:
        raise InputError(
            f"The network's state {name} is no dense tensor, so it cannot be kept. "
            "Leave keep_networks out, and use rerun(folder, key).network()."
        )
    short = value.is_floating_point() and value.itemsize < 4
    return (value.float() if short else value).cpu().numpy(force=True)


def taking_arrays(module: nn.Module) -> nn.Module:
    """Let a module be called on what `one_hot` returns. A scripted one takes no hooks."""
    if not isinstance(module, torch.jit.ScriptModule):
        module.register_forward_pre_hook(_as_tensors)
    return module


def _as_tensors(module: nn.Module, inputs: tuple[object, ...]) -> tuple[object, ...]:
    like = like_inputs(module)
    tokens = getattr(module, REMEMBERED, (None, None))[1] == "tokens"
    dtype = torch.int64 if tokens else like.dtype
    return tuple(
        like.new_tensor(x, dtype=dtype) if isinstance(x, np.ndarray) else x for x in inputs
    )


class AutogradTrainer:
    """The rate of a step multiplies the rates that `optimiser` was made with.

    `forward` stands in for calling the module, and each step multiplies the weights by
    1 − `decay` × its rate.
    """

    def __init__(
        self,
        module: nn.Module,
        optimiser: torch.optim.Optimizer,
        shape: Shape,
        device: torch.device,
        *,
        forward: Callable[[Tensor], Tensor] | None = None,
        decay: float = 0,
        layout: str = "channels_last",
    ) -> None:
        self.module, self.optimiser, self.device, self.decay = module, optimiser, device, decay
        self.forward, self.shape = forward or caller(module, shape.per_position), shape
        self.rates = [float(group["lr"]) for group in optimiser.param_groups]
        self._encoded = encoder(shape, layout, like_inputs(module))

    def load(self, data: Sample) -> None:
        self.tokens, self.labels = self._tensor(data.tokens), self._tensor(data.labels)

    def steps(self, order: Array, edges: Array, rate: float) -> float:
        for group, initial in zip(self.optimiser.param_groups, self.rates, strict=True):
            group["lr"] = initial * rate
        self.module.train()
        sizes, losses = np.diff(edges), []
        together = max(1, _ENCODED_ENTRIES // (sizes[0] * self.shape.d * self.shape.v))
        rows = self._tensor(order[edges[0] : edges[-1]])
        for k in range(0, len(sizes), together):
            some = sizes[k : k + together].tolist()
            batch = rows[edges[k] - edges[0] :][: sum(some)]
            inputs, labels = self._encoded(self.tokens[batch]), self.labels[batch]
            for x, y in zip(inputs.split(some), labels.split(some), strict=True):
                losses.append(self._step(x, y, 1 - self.decay * rate))
        return float(torch.stack(losses).cpu().double().numpy() @ sizes)

    def logits(self, data: Sample) -> Array:
        self.module.eval()
        with torch.no_grad(), self._isolated():
            batches = self._tensor(data.tokens).split(
                _PREDICTED_ROWS if self.shape.d <= 128 else _PREDICTED_ROWS // 8
            )
            return (
                torch.cat([self.forward(self._encoded(x)) for x in batches]).float().cpu().numpy()
            )

    def snapshot(self) -> ModuleCopy:
        return ModuleCopy(copied(self.module))

    def restore(self, state: ModuleCopy) -> None:
        self.module.load_state_dict(state.kept.state_dict())
        for kept in self.optimiser.state.values():
            if kept.get("momentum_buffer") is not None:
                kept["momentum_buffer"].zero_()

    def finish(self) -> None:
        pass

    def _isolated(self) -> AbstractContextManager[None]:
        """A module may draw random numbers even when it is only evaluated."""
        return own_random_state(self.device)

    def _step(self, x: Tensor, y: Tensor, keep: float | Tensor) -> Tensor:
        loss = nn.functional.cross_entropy(
            self.forward(x).flatten(0, -2), y.flatten(), ignore_index=-1
        )
        for group in self.optimiser.param_groups:  # zero_grad, without its profiling
            for weight in group["params"]:
                weight.grad = None
        loss.backward()
        if self.decay:
            for weight in self.module.parameters():
                weight.data.mul_(keep)
        self.optimiser.step()
        return loss.detach()

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, dtype=torch.int64, device=self.device)

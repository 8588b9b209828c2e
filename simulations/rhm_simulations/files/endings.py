"""How a published code's run ended, worked out from the way that each code keeps its records."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rhm_simulations.files.foreign import error_fraction
from rhm_theory.support.inputs import InputError

Fields = Mapping[str, Any]

_MAX_LAG = 0.1
"""The share of a run's steps by which its last test may precede its end, if nothing repeats."""


@dataclass(frozen=True)
class Ending:
    status: str
    error: float
    train_loss: float | None = None
    test_loss: float | None = None
    steps: int | None = None
    seen: int | None = None
    """For one pass over the data, the number of inputs that had been seen at the last test."""


def no_result(output: Fields, wanted: str) -> InputError:
    if not output:
        return InputError("It holds a configuration but no test result: the run ended too early.")
    return InputError(
        f"It holds no test result: its results have the keys {list(output)[:12]}, with no value "
        f"under {wanted}. Load it in Python, and write its runs as a CSV table."
    )


def of_dynamics(
    config: Fields, dynamics: Sequence[Fields], stop_loss: float, validates: bool
) -> Ending:
    """The end of a run of random-hierarchy-model.

    That code tests at printing steps, and records some of those. When an epoch meets its loss
    threshold, it adds one more entry with the latest test figures, which it does not measure again.
    It records no training loss by default, so a run has converged if its last entry repeats a step
    or lies off the schedule. With checkpoints, a repeated step overwrites its own file and leaves
    no trace. The run is stale if the entry repeats an earlier step's figures, or if the latest test
    lags behind the end by more than a tenth of the run.
    """
    last = dynamics[-1]
    if "testacc" not in last:
        raise no_result(last, "'testacc'")
    error = 1 - error_fraction("testacc", last["testacc"])
    by_epoch = "loss" in last and "testloss" not in last  # the layout before August 2024
    loss = _number(last.get("trainloss", last.get("loss") if by_epoch else None))
    test_loss = _number(last.get("testloss"))
    step = None if by_epoch or "t" not in last else int(last["t"])
    limit = max(config.get("loss_threshold") or 0, stop_loss)
    status = _by_loss(loss, limit)
    if test_loss is not None and not math.isfinite(test_loss):
        status = "diverged"
    elif step is not None and (loss is None or loss <= 10 * limit):
        status = _by_schedule(config, dynamics, status)
    if status != "out_of_steps" or not step or not (end := _last_step(config)):
        return Ending(status, error, loss, test_loss, step)
    # Neither one pass over fresh data nor an uncertain token has a training loss to reach.
    if config["max_epochs"] == 1 and (loss is None or validates):
        return Ending("unknown", error, loss, test_loss, step, _seen(config, step))
    clock = _Clock.of(config)
    ran_to_end = step == end or (clock and step >= clock.last_record(end))
    status = "unknown" if validates and ran_to_end else status
    return Ending(status, error, loss, test_loss, step)


def one_pass_history(config: Fields, dynamics: Sequence[Fields]) -> tuple[tuple[Any, ...], ...]:
    """The recorded tests of one pass over fresh data, which are a whole learning curve."""
    return tuple(
        (int(entry["t"]), _seen(config, entry["t"]), quantity, value, None, None, None)
        for entry in dynamics
        for quantity, value in (
            ("test_loss", _number(entry.get("testloss"))),
            ("error", 1 - float(entry["testacc"])),
        )
        if value is not None
    )


def _seen(config: Fields, step: int) -> int:
    inputs = step * config["batch_size"] * (config.get("accumulation") or 1)
    return int(min(inputs, config["train_size"]))


def _by_schedule(config: Fields, dynamics: Sequence[Fields], status: str) -> str:
    """Correct the status that the training loss gave, from when the last entry was made."""
    last, before = dynamics[-1], dynamics[-2] if len(dynamics) > 1 else {}
    step, end = int(last["t"]), _last_step(config)
    if before.get("t") == step:
        return "converged"
    clock = _Clock.of(config)
    repeats = "testloss" in last and all(last[x] == before.get(x) for x in ("testloss", "testacc"))
    if repeats and not (clock and clock.last_test(step) == step):
        return "stale"
    if clock and clock.last_record(step) != step and not step == end == clock.last_test(step):
        return "stale" if clock.last_test(step) < (1 - _MAX_LAG) * step else "converged"
    if status != "unknown" or not (clock or step == end):
        return status
    # A last entry at a recorded step would have overwritten that step's checkpoint.
    hidden = config.get("checkpoints") and 0 < step != end and _ends_epoch(config, step)
    return "unknown" if hidden else "out_of_steps"


def _steps_per_epoch(config: Fields) -> int | None:
    if not config.get("batch_size"):
        return None
    batches = config["train_size"] // min(config["batch_size"], config["train_size"])
    return max(1, int(batches // (config.get("accumulation") or 1)))


def _last_step(config: Fields) -> int | None:
    steps = _steps_per_epoch(config)
    return steps * int(config["max_epochs"]) if steps and config.get("max_epochs") else None


def _ends_epoch(config: Fields, step: int) -> bool:
    return step % (_steps_per_epoch(config) or 1) == 0


@dataclass(frozen=True)
class _Clock:
    """The steps at which random-hierarchy-model tests, and those at which it records the test."""

    period: int
    growth: float

    @classmethod
    def of(cls, config: Fields) -> "_Clock | None":
        period, per_doubling = config.get("print_freq") or 0, config.get("save_freq") or 0
        known = period >= 1 and 1 <= per_doubling <= 1000
        return cls(int(period), 2 ** (1 / per_doubling)) if known else None

    @property
    def dense(self) -> int:
        """Every step up to this one is tested and recorded."""
        return int(2 ** (1 + math.ceil(-math.log(self.growth - 1))))

    def last_test(self, step: int) -> int:
        """Tests thin out geometrically, until they come once in a period."""
        if step >= self.dense * self.period:
            return step - step % self.period
        return self._geometric(step)

    def last_record(self, step: int) -> int:
        if step >= self.dense * self.period:
            return self.period * self._geometric(step // self.period)
        return self._geometric(step)

    def _geometric(self, most: int) -> int:
        value = float(self.dense)
        while round(value * self.growth) <= most:
            value *= self.growth
        return min(most, round(value))


def of_epochs(config: Fields, output: Fields, stop_loss: float, percent: bool | None) -> Ending:
    """The end of a run of hierarchy-learning. `best` is not used: it was chosen on the test set."""
    if output.get("terr") or output.get("testerr"):
        return _of_network(config, output, stop_loss, percent)
    if "test_error" in output:  # the layer-wise script stores an accuracy under this name
        return Ending("unknown", 1 - error_fraction("test_error", output["test_error"]))
    if "err" not in output:
        raise no_result(output, "'dynamics', 'terr', 'testerr', 'test_error' or 'err'")
    if (algorithm := config.get("algo")) not in (None, "svc", "linear_svc"):
        raise InputError(
            f"With algo = {algorithm!r}, its err is a mean squared error and no error rate. "
            "Run it with --algo svc for an error rate."
        )
    return Ending("converged" if algorithm else "unknown", error_fraction("err", output["err"]))


def _of_network(config: Fields, output: Fields, stop_loss: float, percent: bool | None) -> Ending:
    name = "terr" if output.get("terr") else "testerr"
    errors = [float(x) for x in output[name]]
    if math.isnan(errors[-1]):
        raise InputError(f"It holds no test result: {name} is NaN, as when the test set is empty.")
    if name == "terr" or max(errors) > 2:
        percent = True
    elif percent is None and errors[-1]:
        raise InputError(f"Its {name} may be in either unit. Give --percent or --fraction.")
    error = error_fraction(name, errors[-1], percent=bool(percent))
    losses = [float(x) for x in output.get("train loss") or output.get("trainloss") or ()]
    if not losses:
        return Ending("unknown", error)
    limit = max(config.get("zero_loss_threshold") or 0, stop_loss)
    status, epochs = _by_loss(losses[-1], limit), output.get("epoch")
    if status == "converged" and isinstance(epochs, list) and len(epochs) > len(errors):
        # Only every tenth epoch is tested, so the last test may precede convergence.
        tested = [loss for epoch, loss in zip(epochs, losses, strict=False) if epoch % 10 == 0]
        status = "stale" if tested and tested[-1] > limit else status
    return Ending(status, error, losses[-1])


def _by_loss(loss: float | None, limit: float) -> str:
    if loss is None:
        return "unknown"
    if not math.isfinite(loss):
        return "diverged"
    return "converged" if loss <= limit else "out_of_steps"


def _number(value: Any) -> float | None:
    return None if value is None else float(value)

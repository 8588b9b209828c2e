"""What the loss so far decides: the next epoch's learning rate, and whether to give up."""

import math

ANNEALING_EPOCHS = 100
STALL_EPOCHS, STALL_STEPS, MOST_HALVINGS = 3, 200, 3
EXPLODED_LOSS = 1e4
_COLLAPSED_STEPS = 2000


class Schedule:
    """The rates of one run, whose epochs have `batches` steps.

    Under weight decay the loss has a floor, which may be above the stop loss. Such a run is
    `settled` once its loss has stalled more often than the quick protocol halves its rate.
    """

    def __init__(
        self, rate: float, protocol: str, n_outputs: int, batches: int, decays: bool = False
    ) -> None:
        self._initial, self._protocol, self._decays = rate, protocol, decays
        self._chance, self._batches = math.log(n_outputs), batches
        self._patience = max(STALL_EPOCHS, math.ceil(STALL_STEPS / batches))
        self._lowest = math.inf
        self._epoch = self._stalled = self._at_chance = self._halvings = 0
        self.diverged = self.settled = False

    @property
    def rate(self) -> float:
        if self._protocol == "paper":
            angle = math.pi * min(1, self._epoch / ANNEALING_EPOCHS)
            return self._initial * (0.55 + 0.45 * math.cos(angle))
        return self._initial * 0.5**self._halvings

    def record(self, loss: float) -> None:
        """Take note of an epoch's mean loss."""
        self._epoch += 1
        if self._lowest < 0.8 * self._chance:  # every run starts on a plateau, which is no stall
            self._stalled = 0 if loss < self._lowest else self._stalled + 1
            self._at_chance = 0 if loss < 0.95 * self._chance else self._at_chance + 1
        self._lowest = min(self._lowest, loss)
        # While a network memorises, the steps' own noise can hold the loss up and kill its units.
        if self._stalled == self._patience:
            self.settled = self._decays and self._halvings == MOST_HALVINGS
            self._stalled, self._halvings = 0, min(self._halvings + 1, MOST_HALVINGS)
        # A spike can switch off every ReLU. The loss then returns to chance, and stays there.
        collapsed = self._at_chance * self._batches > _COLLAPSED_STEPS
        self.diverged = collapsed or not loss < EXPLODED_LOSS

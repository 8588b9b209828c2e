"""Finding where a falling error curve crosses a level, in as few runs as possible."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

Errors = Mapping[int, float | None]
"""The relative error at each size tried; None where the run did not converge."""

_GIVE_UP_AFTER = 3


@dataclass(frozen=True)
class Crossing:
    above: int | None
    """The largest size before the crossing: its error is above the level."""
    below: int | None
    """The smallest size whose error is at or below the level."""
    estimate: float | None
    """Interpolated between the two, in log error and log P. Never extrapolated."""


def crossing(errors: Errors, level: float) -> Crossing:
    measured = {P: error for P, error in errors.items() if error is not None}
    below = min((P for P, error in measured.items() if error <= level), default=None)
    above = max((P for P in measured if below is None or P < below), default=None)
    if above is None or below is None:
        return Crossing(above, below, None)
    high, low = measured[above], max(measured[below], level / 100)  # a test error can be 0
    share = math.log(high / level) / math.log(high / low)
    return Crossing(above, below, above * (below / above) ** share)


def next_size(
    errors: Errors, level: float, start: int, limit: int, tolerance: float, stride: float = 2
) -> int | None:
    """Move by the factor `stride` until the level is bracketed, then bisect in log P.

    None means stop.
    """
    if not errors:
        return start
    found, tried = crossing(errors, level), sorted(errors)
    if found.below is None:
        failures = sum(P > (found.above or 0) for P in tried)
        go_on = tried[-1] < limit and failures < _GIVE_UP_AFTER
        return min(math.ceil(stride * tried[-1]), limit) if go_on else None
    inside = [P for P in tried if (found.above or 0) <= P <= found.below]
    failures = sum(errors[P] is None for P in inside)
    if len(inside) == 1:
        return int(found.below / stride) or None
    if found.below <= tolerance * inside[0] or failures >= _GIVE_UP_AFTER:
        return None
    low, high = max(pairwise(inside), key=lambda gap: gap[1] / gap[0])
    middle = round(math.sqrt(low * high))
    return middle if low < middle < high else None

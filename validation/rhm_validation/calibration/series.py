"""The models of the claim `sample_complexity`, whose thresholds the forecast is fitted to too."""

from typing import Any

import rhm_theory as rhm

_BASE: dict[str, Any] = {"v": 8, "m": 4, "s": 2, "L": 3, "n_classes": 8}
_VALUES = {
    "v": (6, 8, 12, 16, 24),
    "m": (2, 3, 4, 5, 6, 8),
    "n_classes": (2, 4, 8, 12, 16),
    "s": (2, 3, 4),
}
_FULL = {2: (3, 4, 6, 8, 12, 16), 3: (4, 6, 10, 12, 16), 4: (4, 5, 6)}
SERIES = {
    **{size: [rhm.Model(**{**_BASE, size: x}) for x in values] for size, values in _VALUES.items()},
    "L": [rhm.Model(v=8, m=3, L=L) for L in (2, 3, 4, 5)],
    "m = v": [rhm.Model(v=v, m=v, L=L) for L, sizes in _FULL.items() for v in sizes],
}

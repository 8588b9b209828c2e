"""Independent random streams, named by what they are for."""

import hashlib
import json
import threading

import numpy as np

from rhm_theory.support.inputs import whole_number

GLOBAL_GENERATORS = threading.RLock()
"""Held while seeding or restoring them, since runs that share a GPU are threads of one process."""


def derive_seed(seed: int, *purpose: object) -> int:
    """A 53-bit seed (exact in any JSON reader) that depends on `seed` and on each `purpose`."""
    text = json.dumps([whole_number("seed", seed, 0), *purpose])
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 11


def generator(seed: int, *purpose: object) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, *purpose))

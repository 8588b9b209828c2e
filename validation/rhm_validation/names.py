"""Short names for series that differ only in their settings."""

from collections.abc import Iterable

from rhm_simulations.files.settings import setting_pairs
from rhm_simulations.store.labels import setting_text


def own_settings(texts: Iterable[str]) -> list[str]:
    """From each of these entries of the column `settings`, what the others do not all share."""
    settings = [[setting_text(*pair) for pair in setting_pairs(text).items()] for text in texts]
    shared = set.intersection(*map(set, settings))
    return [", ".join(x for x in each if x not in shared) for each in settings]

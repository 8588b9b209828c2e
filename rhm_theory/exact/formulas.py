"""The closed forms, written once. They take fractions, floats or sympy symbols alike."""

from typing import Any


def shrink(v: Any, s: Any, collision: Any) -> Any:
    """λ = Σf² (v − 1) v^(s−1) / (v^s − 1): what one level leaves of the mean signal."""
    return collision * (v - 1) * v ** (s - 1) / (v**s - 1)


def class_signal(n_classes: Any) -> Any:
    """The signal of the class with itself, (n_c − 1) / n_c²."""
    return (n_classes - 1) / n_classes**2


def noise(signal: Any, n_classes: Any, P: Any) -> Any:
    """E Σ (Ĉ − C)² = (1 − 1/n_c − S) / P, with replacement."""
    return (1 - 1 / n_classes - signal) / P


def p_star(signal: Any, n_classes: Any) -> Any:
    """The P at which `noise` equals the signal."""
    return noise(signal, n_classes, 1) / signal


def finite_population(P: Any, p_max: Any) -> Any:
    """The factor by which sampling without replacement lowers the noise."""
    return (p_max - P) / (p_max - 1)


def p_star_without_replacement(with_replacement: Any, p_max: Any) -> Any:
    return with_replacement * p_max / (p_max - 1 + with_replacement)


def sensitivity(inverse_P: Any, share: Any, patches: Any, m: Any, collision: Any) -> Any:
    """Synonymic sensitivity after one step, where share = 1 / (P* + 1) = S / (1 − 1/n_c).

    Both mean squared changes are a noise part, 1/P, plus a signal part. Between synonyms the
    signal part comes only from their unequal probabilities, and vanishes when Σf² = 1/m.
    """
    signal = (1 - inverse_P) * share
    unequal = (m - 1 / collision) / (m - 1)
    return (inverse_P + signal * unequal) / (inverse_P + signal * patches / (patches - 1))

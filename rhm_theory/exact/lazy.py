"""The learning curves of lazy networks: kernel regression, from the label's spectrum."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from rhm_theory.exact.kernels import kernel_modes
from rhm_theory.exact.predictions import over_sizes
from rhm_theory.exact.spectrum import grouped_spectrum
from rhm_theory.exact.subsets import ByOrbit, ByOrder
from rhm_theory.feasibility import is_full, require_full
from rhm_theory.grammars.sources import Source, model_of
from rhm_theory.model import Model
from rhm_theory.support.inputs import InputError, one_of, real_number

Kernel = Literal["cnn", "shallow"]

MAX_D = {"cnn": 32, "shallow": 128}
_MAX_LOG10_P_MAX = 140
_RIDGE = 1e-10  # of the diagonal. It matters only at v = 2, where some eigenvalues are zero.
_SCAN_STEP = 0.25  # in ln κ, and so at most about this much in ln P
_SCORES = np.linspace(-10, 10, 201)
_DENSITY = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


def lazy_error(source: Source, P: ArrayLike, kernel: Kernel = "cnn") -> Any:
    """The relative test error of regression with a neural tangent kernel; a number or an array.

    The P training inputs are distinct, the test inputs are the others, and 1 is chance. Nothing
    is fitted, but the curve is **approximate**: it assumes that the error does not depend on
    which inputs were drawn, and that the scores are Gaussian. It uses a Grammar's exact
    `label_spectrum`, or a Model's approximate mean. The model must be full, with no more classes
    than the root level's v. Errors of 0.1 and below can be too low; see `lazy_threshold`.

    Parameters
    ----------
    kernel
        "cnn" for the matched CNN, with d ≤ 32, or "shallow" for one hidden ReLU layer over the
        whole input, with d ≤ 128 and v ≥ 3.
    """
    curve = LazyCurve(source, kernel)
    return over_sizes(lambda size: Fraction(curve.error(curve.log_kappa(size))), P, exact=False)


def lazy_threshold(source: Source, level: float = 0.1, kernel: Kernel = "cnn") -> float:
    """The smallest P at which `lazy_error` falls to `level`; approximate, as that curve is.

    It is infinite if that never happens, even with all inputs but one in the training set.

    **At low levels it can be too small.** For grammars of v = m = 3, L = 3 and the "cnn" kernel,
    the error measured at the size for 0.1 was 0.13 on average, and up to 0.19 for one grammar. At
    the size for 0.05 it was 0.09. The "shallow" kernel has not been tested at such levels.
    """
    return LazyCurve(source, kernel).threshold(real_number("level", level, 0, 1))


def has_lazy_theory(model: Model, kernel: str) -> bool:
    in_reach = model.d <= MAX_D[kernel] and model.log10_p_max <= _MAX_LOG10_P_MAX
    return is_full(model) and in_reach and not _why_it_fails(model, kernel)


def _why_it_fails(model: Model, kernel: str) -> str | None:
    """Where kernel regression was measured to be far from the approximate curve."""
    if kernel == "shallow" and model.levels[-1].v == 2:
        return (
            "At v = 2 the shallow kernel has no odd modes beyond the first order, and its "
            "theory can be wrong by half of chance. Give a v of at least 3"
        )
    if model.n_classes > (v := model.levels[0].v):
        return (
            f"With n_classes = {model.n_classes:,} above v = {v:,}, classes that share symbols "
            "are confused with each other, and the lazy theory can be too low by a third of "
            f"chance. Give at most {v:,} classes"
        )
    return None


class LazyCurve:
    """P and the error as functions of κ, the eigenvalue of a mode that is half learnt."""

    def __init__(self, source: Source, kernel: str) -> None:
        model, kernel = model_of(source), one_of("kernel", kernel, MAX_D)
        require_full(model, "The theory of lazy networks")
        if reason := _why_it_fails(model, kernel):
            raise InputError(f"{reason}, or measure the error with the learner ntk.")
        if not has_lazy_theory(model, kernel):
            raise InputError(
                f"The {kernel} kernel's theory is limited to d ≤ {MAX_D[kernel]} and P_max ≤ "
                f"10^{_MAX_LOG10_P_MAX}, and this model has d = {model.d:,} and P_max = "
                f"10^{model.log10_p_max:.4g}. Lower L, s or v."
            )
        shallow = kernel == "shallow"
        patches = (model.d,) if shallow else tuple(x.s for x in reversed(model.levels))
        powers = grouped_spectrum(source, ByOrder() if shallow else ByOrbit())
        modes = kernel_modes(model.levels[-1].v, patches)
        self.p_max, self.n_classes = model.p_max, model.n_classes
        self.power, self.share = powers / powers.sum(), modes.counts / modes.counts.sum()
        self.eigenvalues = modes.eigenvalues + _RIDGE

    def threshold(self, level: float) -> float:
        first, last = (self.log_kappa(Fraction(P)) for P in (1, self.p_max - 1))
        previous = first
        for point in np.linspace(first, last, 2 + int((first - last) / _SCAN_STEP)):
            if self.error(point) <= level:
                return self.size(_bisect(lambda x: self.error(x) <= level, point, previous))
            previous = point
        return math.inf

    def size(self, log_kappa: float) -> float:
        """P = Σ N l."""
        return float(self.share @ self._learnt(log_kappa)[0] * self.p_max)

    def log_kappa(self, P: Fraction) -> float:
        if P > self.p_max - 1:
            raise InputError(
                f"P = {float(P):,.10g} leaves none of the P_max = {self.p_max:,} inputs to test "
                f"on. Give at most {self.p_max - 1:,}."
            )
        odds = float(P / (self.p_max - P))

        def has_enough(log_kappa: float) -> bool:
            learnt, unlearnt = self._learnt(log_kappa)
            return bool(self.share @ learnt >= odds * (self.share @ unlearnt))

        # The eigenvalues have a mean of 1, and l is concave in them, so κ is at most 1 / odds.
        low, high = math.log(self.eigenvalues.min() / odds), math.log(2 / odds)
        return _bisect(has_enough, low, high)

    def error(self, log_kappa: float) -> float:
        """The overlap a and the noise σ², rearranged into sums whose terms do not cancel."""
        learnt, unlearnt = self._learnt(log_kappa)
        p, phi = self.share @ learnt, self.share @ unlearnt
        excess = (learnt - p if p < phi else phi - unlearnt) / (p * phi)
        gain, friction = self.power @ excess, self.share @ (learnt * unlearnt)
        variance = (
            p * phi * (self.power @ (excess - gain) ** 2)
            + (self.power @ unlearnt) ** 2 * (self.share @ excess**2)
        ) / friction
        return _relative_error(gain * math.sqrt(self.n_classes / variance), self.n_classes)

    def _learnt(self, log_kappa: float) -> tuple[Any, Any]:
        kappa = math.exp(log_kappa)
        return self.eigenvalues / (self.eigenvalues + kappa), kappa / (self.eigenvalues + kappa)


def _relative_error(margin: float, n_classes: int) -> float:
    """(1 − ∫ N(z) Φ(z + margin)^(n_c − 1) dz) / (1 − 1/n_c), to 15 decimals."""
    below = np.array([math.erfc(-x) / 2 for x in (_SCORES + margin) / math.sqrt(2)])
    return round(float(_DENSITY @ (1 - below ** (n_classes - 1))) / (1 - 1 / n_classes), 15)


def _bisect(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """The edge of the range where `holds` is true. `rhm predict` cannot wait to import scipy."""
    while abs(outside - inside) > 1e-12:
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return inside

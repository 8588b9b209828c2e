"""scipy's single-precision matrix product, callable from cached kernels."""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address
from scipy.linalg.blas import sgemm
from threadpoolctl import ThreadpoolController

from rhm_simulations.compiled import kernel
from rhm_theory.inputs import Array

# numba's np.dot cannot scale or accumulate. A named symbol, unlike a ctypes pointer, is looked up
# when a cached kernel is loaded, so the kernels stay cacheable.
binding.add_symbol("rhm_sgemm", get_cython_function_address("scipy.linalg.cython_blas", "sgemm"))
_sgemm = types.ExternalFunction("rhm_sgemm", types.void(*[types.uintp] * 13))
_LIBRARIES = ThreadpoolController().select(user_api="blas")


def one_thread() -> Any:
    """A context in which BLAS uses one thread: these products are too small to share out."""
    return _LIBRARIES.limit(limits=1)


@cache
def _touch_packing_buffers() -> None:
    """One large product, so that all of OpenBLAS's scratch memory is mapped.

    Its kernels prefetch past what a small product uses, and a prefetch from an unmapped page
    walks the page tables every time. On a virtual machine that can halve a step's speed.
    """
    block = np.ones((1024, 384), np.float32, order="F")
    with one_thread():
        sgemm(1, block, block, trans_b=True)


def workspace() -> Array:
    """Room for the scalars of `gemm`, which Fortran takes by address."""
    _touch_packing_buffers()
    return np.zeros(10, np.int32)


@kernel
def gemm(
    a: Array, flip_a: int, b: Array, flip_b: int, c: Array, alpha: float, beta: float, work: Array
) -> None:
    """c = alpha · a b + beta · c for C-contiguous float32 matrices, with a or b transposed."""
    work[0], work[1] = (84 if flip_b else 78), (84 if flip_a else 78)  # "T" or "N", in each byte
    work[0], work[1] = work[0] * 0x01010101, work[1] * 0x01010101
    work[2], work[3], work[4] = c.shape[1], c.shape[0], a.shape[0] if flip_a else a.shape[1]
    work[5], work[6], work[7] = b.shape[1], a.shape[1], c.shape[1]
    work[8], work[9] = np.float32(alpha).view(np.int32), np.float32(beta).view(np.int32)
    at = np.intp(work.ctypes.data)
    # Fortran reads each matrix as its transpose, so it is asked for cᵀ = bᵀ aᵀ.
    _sgemm(
        at, at + 4, at + 8, at + 12, at + 16, at + 32,
        b.ctypes.data, at + 20, a.ctypes.data, at + 24, at + 36, c.ctypes.data, at + 28,
    )  # fmt: skip

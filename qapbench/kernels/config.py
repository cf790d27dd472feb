"""The JAX options that the kernels and solvers are written for."""

from collections.abc import Iterator
from contextlib import contextmanager

import jax


@contextmanager
def use_kernel_options(device: jax.Device | str = "cpu") -> Iterator[None]:
    """Enable 64-bit types and NumPy's rank and dtype promotion, whatever the caller has configured.

    Work runs on `device`: loop forms need the CPU, also where a GPU is JAX's default.
    The options are thread-local and are restored on exit, so enter the block in the thread that calls JAX.
    """
    with (
        jax.enable_x64(True),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.default_device(device),
    ):
        yield

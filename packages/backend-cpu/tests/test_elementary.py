"""The vector versions of the elementary functions, against NumPy in higher precision."""

import numpy as np
import pytest

import tectum
from tectum import ops
from tectum_backend_cpu import CpuBackend
from tectum_backend_cpu._target import host

FUNCTIONS = {
    ops.exp: np.exp,
    ops.log: np.log,
    ops.tanh: np.tanh,
    ops.sigmoid: lambda x: 1 / (1 + np.exp(-x)),
    ops.softplus: lambda x: np.logaddexp(0, x),
    ops.sin: np.sin,
    ops.cos: np.cos,
    ops.sqrt: np.sqrt,
    ops.floor: np.floor,
    ops.relu: lambda x: np.maximum(x, 0),
    lambda x: ops.minimum(1, x): lambda x: np.minimum(1, x),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("bits", [128, 256, 512])
def test_functions_keep_their_relative_accuracy_everywhere(bits, dtype):
    if bits > host().vector_bits:
        pytest.skip("this CPU has narrower vectors")
    limits, rng = np.finfo(dtype), np.random.default_rng(0)
    edge = np.log(limits.max)
    sizes = [
        10 ** rng.uniform(-30, 30, 5000),
        rng.uniform(0, 3, 5000),
        np.linspace(0, edge + 2, 5000),
    ]
    special = [0, 1, np.inf, np.nan, limits.max, edge - 1e-3]
    x = np.concatenate([*sizes, special])
    x = np.concatenate([x, -x]).astype(dtype)
    everything = tectum.compile(
        lambda x: tuple(f(x) for f in FUNCTIONS), CpuBackend(vector_bits=bits), dtype=dtype
    )
    for ours, exact in zip(everything(x), FUNCTIONS.values(), strict=True):
        with np.errstate(all="ignore"):
            expected = exact(x.astype(np.longdouble)).astype(dtype)
        # Denormal results are flushed to zero.
        np.testing.assert_allclose(ours, expected, rtol=4 * limits.eps, atol=2 * limits.tiny)

"""backend="torch". Core's own tests run on it too, as on every installed backend."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import tectum
from tectum import ops
from tectum_nn import NetworkRegressor


def test_auto_neither_picks_nor_imports_torch():
    program = """
import sys, tectum
assert "torch" in tectum.backends
print(tectum.Network(1, ["dense(1)"]).backend.name == "torch", "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"False"] * 2


@pytest.mark.parametrize("device", ["abacus", "cuda:99"])
def test_a_device_that_is_not_there_is_named(device):
    with pytest.raises(tectum.BackendError, match=device):
        tectum.Network(1, ["dense(1)"], backend=f"torch(device={device!r})")


@pytest.mark.parametrize(
    "function",
    [ops.exp, ops.log, ops.sqrt, ops.sin, ops.cos, ops.tanh, ops.sigmoid, ops.softplus, ops.relu],
)
def test_torchs_functions_agree_with_numpys_far_out(function):
    x = np.array([-700, -25, -1e-9, 0, 0.5, 21, 700, np.nan])
    ours, theirs = (tectum.compile(function, b, dtype="float64")(x) for b in ("torch", "numpy"))
    np.testing.assert_allclose(ours.numpy(), theirs, rtol=1e-13)


def test_tensors_go_in_and_out_is_filled_unless_it_is_unfit():
    function, memory = tectum.compile(lambda x: x + 1, "torch"), torch.zeros(8)
    x, out = memory.chunk(2)
    assert function(x, out=out) is out
    assert memory.tolist() == [0] * 4 + [1] * 4
    unfit = {"overlap": memory[3:7], "contiguous": torch.zeros(8)[::2], "float32": out.double()}
    for reason, tensor in unfit.items():
        with pytest.raises(tectum.DataError, match=reason):
            function(x, out=tensor)


@pytest.mark.parametrize("trainer", ["adam(lr=0.05, clip=1)", "sgd(truncate=2)", "rprop"])
def test_an_estimator_trains_as_it_does_on_numpy(trainer):
    rng = np.random.default_rng(0)
    xs = [rng.normal(size=(n, 2)) for n in rng.integers(1, 6, 40)]
    y = np.array([x[:, 0].sum() for x in xs])
    settings = {"trainer": trainer, "epochs": 3, "dtype": "float64"}
    ours, theirs = (
        NetworkRegressor(["zoneout_lstm(3)"], backend=b, **settings).fit(xs, y)
        for b in ("torch", "numpy")
    )
    assert ours.network_.backend.name == "torch"
    np.testing.assert_allclose(ours.predict(xs), theirs.predict(xs), atol=1e-9)

"""A fit gives its copies back as it ends. The cycle collector may not run for many fits."""

import gc
import tracemalloc

import numpy as np
import pytest

import tectum

X = np.random.default_rng(0).random((20_000, 50), np.float32)
Y = (X[:, 0] > 0.5).astype(int)


@pytest.mark.filterwarnings("ignore::tectum.ConvergenceWarning")
@pytest.mark.parametrize(
    "spec", ["classifier", "eqprop(steps=2, nudged_steps=2)", "multiclass_svm"]
)
def test_a_fitted_model_holds_no_copy_of_its_data(spec):
    tectum.models.build(spec, epochs=1).fit(X[:200], Y[:200])  # imports and compiles
    model = tectum.models.build(spec, epochs=1)
    gc.disable()
    tracemalloc.start()
    try:
        model.fit(X, Y)
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held < X.nbytes / 2 < peak

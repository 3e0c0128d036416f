"""Every installed layer, compiled and interpreted."""

import inspect

import pytest

import tectum

SPECS = {
    "bidirectional": "bidirectional(gru(2))",
    "dropout": "dropout(0.3)",
    "embedding": "embedding(3, 2)",
    "feedback": "feedback(dense(2, tanh), 2)",
    "parallel": "parallel(rnn(2), dense(1))",
    "pybrain": "pybrain({'a': ('TanhLayer', 4)}, [], ['a'], ['a'])",
    "rbf": "rbf((-1, -1, -1, -1), (1, 1, 1, 1), centres=2)",
    "residual": "residual(rnn(4))",
    "shared": "shared(rnn(4), times=2)",
    "slice": "slice(1, 3)",
    "stack": "stack(rnn(2), dense(1))",
}
"""For the layers that need more than sizes."""


def spec_for(name):
    parameters = inspect.signature(tectum.layers[name]).parameters.values()
    sizes = ["2" for parameter in parameters if parameter.default is parameter.empty]
    return SPECS.get(name, f"{name}({', '.join(sizes)})")


@pytest.mark.parametrize("backend", ["cpu", "numpy"])
@pytest.mark.parametrize("name", sorted(tectum.layers))
def test_a_layer_keeps_the_contract(name, backend):
    tectum.testing.check_layer(spec_for(name), backend=backend, inputs=4)

"""The cells run on whole sequences and step by step alike."""

import numpy as np

import tectum

network = tectum.Network(3, ["lstm(6, peepholes=True)", "gru(4)"])
x, stream = np.random.default_rng(0).normal(size=(2, 5, 3)), network.stream()
steps = [stream(x[:, step]).copy() for step in range(5)]
np.testing.assert_allclose(network(x), np.stack(steps, axis=1), atol=1e-6)

"""Batched MuJoCo rollouts give what Gymnasium's own loop gives."""

import gymnasium
import numpy as np

import tectum
from tectum_rl import rollout

policy, seeds = tectum.Network(11, ["dense(3)"], dtype="float64"), [0, 1, 2]
batched = rollout("Hopper-v5", policy, seed=seeds, max_steps=20)
# Any further wrapper turns the fast path down.
plain = rollout(
    lambda: gymnasium.Wrapper(gymnasium.make("Hopper-v5")), policy, seed=seeds, max_steps=20
)
np.testing.assert_allclose(batched.returns, plain.returns, rtol=1e-6)

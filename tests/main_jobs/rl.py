"""A policy learns to balance Gymnasium's pole, and is filmed."""

from pathlib import Path

import tectum
from tectum_rl import Policy

Policy(max_steps=60, target=50).fit("CartPole-v1").save("policy.safetensors")
policy = tectum.load("policy.safetensors")
assert policy.evaluate("CartPole-v1")["return"] > 45
policy.record("CartPole-v1", "episode.gif")
assert Path("episode.gif").read_bytes().startswith(b"GIF")

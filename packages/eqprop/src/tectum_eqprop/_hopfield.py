from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from tectum import Value, init, ops
from tectum_eqprop._energy import Energy, Layers, Parameters


@dataclass(frozen=True)
class Hopfield(Energy):
    """The layered Hopfield energy with the hard sigmoid (Scellier and Bengio 2017).

    ``E = sum_k |s_k|^2 / 2 - sum_k s_k . (b_k + s_{k-1} W_k)``. States are held within [0, 1],
    where the hard sigmoid is the identity, so the formula has no need of it. The input is taken
    as it is, and has no bias.
    """

    _: KW_ONLY
    skips: Any = ()
    """Further pairs of layers to join, such as ``[(0, 2)]``."""
    linear_output: bool = False
    """Whether the output may leave [0, 1]. Its weights then start smaller than Glorot's."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for pair in self.skips if isinstance(self.skips, list | tuple) else [None]:
            is_skip = isinstance(pair, list | tuple) and len(pair) == 2 and pair[0] + 1 < pair[1]
            self.require(is_skip, "skips", "pairs of layers apart, such as [(0, 2)]")
        object.__setattr__(self, "skips", tuple(sorted(set(map(tuple, self.skips)))))

    def value(self, p: Parameters, s: Layers) -> Value:
        energy = 0.5 * ops.sum(s[0] * s[0])
        for k in range(1, len(s)):
            drive = s[k - 1] @ p.weights(k - 1, k, self._init(k, s[k - 1].width)) + p.bias(k)
            energy += ops.sum(0.5 * (s[k] * s[k]) - s[k] * drive)
        for lower, upper in self.skips:
            weights = p.weights(lower, upper)
            energy -= ops.sum(s[upper] * (s[lower] @ weights))
        return energy

    def _init(self, layer: int, inputs: int) -> init.Initializer:
        if self.linear_output and layer > len(self.hidden):
            # Glorot weights would give the loop through a narrow, unbounded output a gain near 1.
            return init.uniform(-0.5 / inputs**0.5, 0.5 / inputs**0.5)
        return init.glorot

    def confine(self, layer: int, s: Value) -> Value:
        return s if self.linear_output and layer > len(self.hidden) else ops.clip(s, 0, 1)

    def groups(self, layers: int) -> list[Sequence[int]]:
        if any(lower and (upper - lower) % 2 == 0 for lower, upper in self.skips):
            return [[layer] for layer in range(1, layers)]
        return super().groups(layers)

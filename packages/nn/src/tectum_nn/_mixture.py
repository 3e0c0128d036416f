"""Mixture density networks (Bishop 1994), with a diagonal Gaussian for each component."""

import math
from dataclasses import dataclass

from tectum import Layer, Loss, Scope, SpecError, Value, ops
from tectum.settings import (
    Checked,
    Size,
)


@dataclass(frozen=True)
class Mixture(Checked, Layer):
    """The output layer for a density over ``targets`` numbers.

    Its columns are each component's log weight, then each one's ``targets`` means, and then each
    one's ``targets`` log standard deviations.
    """

    components: Size
    targets: Size = 1

    def step(self, scope: Scope, x: Value) -> Value:
        size = self.components * self.targets
        logits, means, log_deviations = scope.dense(
            "linear", x, units=(self.components, size, size)
        )
        return ops.concat(ops.log_softmax(logits), means, log_deviations)


@dataclass(frozen=True)
class MixtureDensity(Checked, Loss):
    """The target's negative log density under a ``Mixture``. It decodes to the mixture's mean."""

    components: Size

    def output_layer(self, targets: int) -> Layer:
        return Mixture(self.components, targets)

    def target_width(self, outputs: int) -> int:
        targets, rest = divmod(outputs - self.components, 2 * self.components)
        if rest or targets < 1:
            raise SpecError(
                f"{outputs} outputs are no mixture of {self.components} components. "
                f"End the network with mixture({self.components}, targets)."
            )
        return targets

    def value(self, scope: Scope, output: Value, target: Value) -> Value:
        log_weights, means, log_deviations = self._parts(output)
        distances = (ops.concat(*[target] * self.components) - means) * ops.exp(-log_deviations)
        surprise = 0.5 * distances**2 + log_deviations + 0.5 * math.log(2 * math.pi)
        return -ops.logsumexp(log_weights - ops.sum(surprise, self.components))

    def decode(self, scope: Scope, output: Value) -> Value:
        log_weights, means, _ = self._parts(output)
        weighted = ops.repeat(ops.exp(log_weights), means.width // self.components) * means
        first, *others = ops.split(weighted, self.components)
        return sum(others, first)

    def _parts(self, output: Value) -> tuple[Value, Value, Value]:
        size = self.components * self.target_width(output.width)
        logits, means, log_deviations = ops.split(output, (self.components, size, size))
        return ops.log_softmax(logits), means, log_deviations

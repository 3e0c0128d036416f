"""The losses. Those that compare column by column take the mean over the columns."""

from dataclasses import dataclass

import numpy as np

from tectum import Array, Loss, Scope, Value, ops
from tectum.settings import (
    Checked,
    Positive,
)


@dataclass(frozen=True)
class Squared(Loss):
    """``(output - target) ** 2``, whose minimum is at the targets' mean."""

    def value(self, scope: Scope, output: Value, target: Value) -> Value:
        return ops.mean((output - target) ** 2)


@dataclass(frozen=True)
class Absolute(Loss):
    """``abs(output - target)``, whose minimum is at the targets' median."""

    def value(self, scope: Scope, output: Value, target: Value) -> Value:
        return ops.mean(ops.abs(output - target))


@dataclass(frozen=True)
class Huber(Checked, Loss):
    """Half the squared error up to an error of ``delta``, and linear beyond (Huber 1964)."""

    delta: Positive = 1.0

    def value(self, scope: Scope, output: Value, target: Value) -> Value:
        error = output - target
        slope = ops.clip(error, -self.delta, self.delta)
        return ops.mean(slope * (error - 0.5 * slope))


@dataclass(frozen=True)
class CrossEntropy(Loss):
    """``-log softmax(output)[target]``. The output holds logits, and the target a class's index."""

    def target_width(self, outputs: int) -> int:
        return 1

    def value(self, scope: Scope, output: Value, target: Value) -> Value:
        return -ops.sum(ops.one_hot(target, output.width) * ops.log_softmax(output))

    def decode(self, scope: Scope, output: Value) -> Value:
        return ops.softmax(output)

    def valid_targets(self, targets: Array, outputs: int) -> tuple[Array, str]:
        valid = (targets >= 0) & (targets < outputs) & (targets == np.floor(targets))
        return valid, f"the index of a class, from 0 to {outputs - 1}"


@dataclass(frozen=True)
class BinaryCrossEntropy(Loss):
    """Cross-entropy for each column apart. The output holds logits, the target probabilities."""

    def value(self, scope: Scope, output: Value, target: Value) -> Value:
        return ops.mean(ops.softplus(output) - target * output)

    def decode(self, scope: Scope, output: Value) -> Value:
        return ops.sigmoid(output)

    def valid_targets(self, targets: Array, outputs: int) -> tuple[Array, str]:
        return (targets >= 0) & (targets <= 1), "a probability, from 0 to 1"

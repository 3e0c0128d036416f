from dataclasses import dataclass

from tectum import Loss, Scope, Value, ops


@dataclass(frozen=True)
class CrossEntropyOfProbabilities(Loss):
    """For a network that ends in a softmax. A target is a row of probabilities, often one-hot.

    PyBrain passes errors back through a softmax unchanged, which is the gradient of this loss.
    """

    def value(self, scope: Scope, output: Value, target: Value) -> Value:
        return -ops.sum(target * ops.log(output + 1e-30))  # a softmax can underflow to zero

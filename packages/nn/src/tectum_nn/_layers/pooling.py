"""Layers that turn each sequence into one row."""

from dataclasses import dataclass

from tectum import Layer, Scope, Value, ops


@dataclass(frozen=True)
class Last(Layer):
    """The step that is read last. Inside ``bidirectional``, that is each direction's own."""

    def sequence(self, scope: Scope, xs: Value) -> Value:
        return ops.last(xs, reverse=scope.reverse)


@dataclass(frozen=True)
class Ends(Layer):
    """The last step beside the first, which between them hold both directions' final states."""

    def sequence(self, scope: Scope, xs: Value) -> Value:
        return ops.concat(ops.last(xs), ops.last(xs, reverse=True))


@dataclass(frozen=True)
class Mean(Layer):
    """The mean over the steps. It is kept as a running sum, so a sequence may come in pieces."""

    def sequence(self, scope: Scope, xs: Value) -> Value:
        def total(name: str, terms: Value) -> Value:
            so_far = scope.state(name, terms.width)
            return ops.last(scope.update(so_far, so_far + terms), reverse=scope.reverse)

        return total("sum", xs) / total("steps", ops.constant(1))

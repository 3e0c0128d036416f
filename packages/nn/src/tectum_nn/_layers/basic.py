"""The feed-forward layers that most networks have."""

from dataclasses import dataclass

from tectum import Layer, Scope, Value, init, ops
from tectum.settings import (
    Checked,
    Flag,
    Fraction,
    Positive,
    Size,
)
from tectum_nn._layers.nested import build_layer

_EXACT_IN_FLOAT32 = 2**24


@dataclass(frozen=True)
class Dense(Checked, Layer):
    """``activation(x @ weight + bias)``. The activation is any layer, or the spec of one.

    >>> import tectum
    >>> network = tectum.Network(4, [Dense(3, "tanh")], backend="numpy")
    >>> {name: view.shape for name, view in network.named_parameters.items()}
    {'0.linear.weight0': (4, 3), '0.linear.bias': (3,)}
    """

    units: Size
    activation: Layer | str | None = None
    bias: Flag = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.activation is not None:
            build_layer(self, "activation")

    def step(self, scope: Scope, x: Value) -> Value:
        y = scope.dense("linear", x, units=self.units, bias=self.bias)
        return y if self.activation is None else scope.apply("activation", self.activation, y)


@dataclass(frozen=True)
class Embedding(Checked, Layer):
    """A trained vector for each index from 0 to ``vocabulary - 1``.

    Several input columns share the table, and their vectors come out side by side.
    """

    vocabulary: Size
    units: Size

    def __post_init__(self) -> None:
        super().__post_init__()
        is_exact = self.vocabulary <= _EXACT_IN_FLOAT32
        self.require(is_exact, "vocabulary", f"at most {_EXACT_IN_FLOAT32}")

    def step(self, scope: Scope, x: Value) -> Value:
        table = scope.parameter("table", (self.vocabulary, self.units), init.normal())
        return ops.concat(*(ops.lookup(table, index) for index in ops.split(x, x.width)))


@dataclass(frozen=True)
class Dropout(Checked, Layer):
    """In training, zero each value with probability ``rate`` and scale up the rest to match.

    Srivastava et al. (2014). Each step of a sequence has a mask of its own.
    """

    rate: Fraction = 0.5

    def step(self, scope: Scope, x: Value) -> Value:
        if not (scope.training and self.rate):
            return x
        keep = 1 - self.rate
        return x * ops.bernoulli(x, keep) * (1 / keep)


@dataclass(frozen=True)
class LayerNorm(Checked, Layer):
    """Give each row mean 0 and variance 1, then a trained gain and bias (Ba et al. 2016)."""

    epsilon: Positive = 1e-5

    def step(self, scope: Scope, x: Value) -> Value:
        gain, bias = scope.parameter("gain", x.width, 1.0), scope.parameter("bias", x.width)
        return gain * ops.normalize(x, epsilon=self.epsilon) + bias

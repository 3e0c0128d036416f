import math
from dataclasses import KW_ONLY, dataclass

from tectum import Layer, Scope, Value, init, ops
from tectum.settings import (
    Checked,
    Flag,
    Positive,
    Rate,
    Size,
)
from tectum_layers_lstm._gates import blend
from tectum_layers_lstm._lstm import lstm_step


@dataclass(frozen=True)
class PhasedLSTM(Checked, Layer):
    """An LSTM whose units each change in a short part of a learnt period (Neil et al. 2016).

    It reads time stamps from the side input "time". Periods start log-uniform between
    ``min_period`` and ``max_period``, in the stamps' unit. A closed gate leaks in training alone.
    """

    units: Size
    _: KW_ONLY
    open_ratio: Rate = 0.05
    leak: Rate = 0.001
    min_period: Positive = 1.0
    max_period: Positive = 100.0
    peepholes: Flag = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(self.open_ratio > 0, "open_ratio", "above 0")
        self.require(self.min_period <= self.max_period, "min_period", "at most max_period")

    def step(self, scope: Scope, x: Value) -> Value:
        h, c = scope.state("h", self.units), scope.state("c", self.units)
        hidden, cell = lstm_step(scope, x, h, c, self.peepholes)
        openness = self._time_gate(scope)
        scope.update(c, blend(openness, cell, c))
        return scope.update(h, blend(openness, hidden, h))

    def _time_gate(self, scope: Scope) -> Value:
        log_periods = init.uniform(math.log(self.min_period), math.log(self.max_period))
        frequency = ops.exp(-scope.parameter("log_period", self.units, log_periods))
        shift = scope.parameter("shift", self.units, init.uniform(0, self.max_period))
        phase = (scope.input("time") - shift) * frequency % 1
        rise = phase * (2 / self.open_ratio)
        closed = self.leak * phase if scope.training else 0
        return ops.where(phase < self.open_ratio, ops.minimum(rise, 2 - rise), closed)

"""Energy networks and equilibrium propagation."""

from typing import TYPE_CHECKING

from tectum import lazy_exports
from tectum_eqprop._diagnostic import Agreement, compare_with_backprop
from tectum_eqprop._dynamics import Relaxation
from tectum_eqprop._energy import Energy, Parameters
from tectum_eqprop._hopfield import Hopfield
from tectum_eqprop._network import EnergyNetwork
from tectum_eqprop._phases import Phase
from tectum_eqprop._plots import plot_curves, plot_settling
from tectum_eqprop._problem import EnergyProblem
from tectum_eqprop._resistive import Resistive
from tectum_eqprop._trainer import EqProp

if TYPE_CHECKING:
    from tectum_eqprop._estimators.classifier import EqPropClassifier
    from tectum_eqprop._estimators.regressor import EqPropRegressor

__all__ = [
    "Agreement", "Energy", "EnergyNetwork", "EnergyProblem", "EqProp", "EqPropClassifier",
    "EqPropRegressor", "Hopfield", "Parameters", "Phase", "Relaxation", "Resistive",
    "compare_with_backprop", "plot_curves", "plot_settling",
]  # fmt: skip

# Only the estimators need scikit-learn, which is slow to import.
__getattr__ = lazy_exports(
    __name__,
    {"EqPropClassifier": "_estimators.classifier", "EqPropRegressor": "_estimators.regressor"},
)

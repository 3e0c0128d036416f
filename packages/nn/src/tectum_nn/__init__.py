"""Feed-forward layers, wiring, losses, gradient trainers and scikit-learn estimators."""

from typing import TYPE_CHECKING

from tectum import lazy_exports
from tectum_nn._examples import Examples
from tectum_nn._layers.activations import (
    ELU,
    GELU,
    Identity,
    LeakyReLU,
    ReLU,
    Sigmoid,
    SiLU,
    Softmax,
    Softplus,
    Softsign,
    Tanh,
)
from tectum_nn._layers.basic import Dense, Dropout, Embedding, LayerNorm
from tectum_nn._layers.delays import Delay, Feedback
from tectum_nn._layers.gates import DoubleGate, Gate, Product, Switch
from tectum_nn._layers.pooling import Ends, Last, Mean
from tectum_nn._layers.wiring import Bidirectional, Parallel, Residual, Shared, Slice, Stack
from tectum_nn._losses import Absolute, BinaryCrossEntropy, CrossEntropy, Huber, Squared
from tectum_nn._mixture import Mixture, MixtureDensity
from tectum_nn._problem import SupervisedProblem
from tectum_nn._trainers.adam import Adam
from tectum_nn._trainers.descent import GradientTrainer
from tectum_nn._trainers.rmsprop import RMSProp
from tectum_nn._trainers.rprop import RProp
from tectum_nn._trainers.sgd import SGD

if TYPE_CHECKING:
    from tectum_nn._compare.results import Comparison
    from tectum_nn._compare.study import compare
    from tectum_nn._estimators.classes import as_probabilities, find_classes, probability_columns
    from tectum_nn._estimators.classifier import NetworkClassifier
    from tectum_nn._estimators.estimator import Estimator
    from tectum_nn._estimators.given import Given
    from tectum_nn._estimators.regressor import NetworkRegressor
    from tectum_nn._estimators.scaling import Scaling
    from tectum_nn._forecast.forecaster import Forecaster

__all__ = [
    "ELU", "GELU", "SGD", "Absolute", "Adam", "Bidirectional", "BinaryCrossEntropy", "Comparison",
    "CrossEntropy", "Delay", "Dense", "DoubleGate", "Dropout", "Embedding", "Ends", "Estimator",
    "Examples", "Feedback", "Forecaster", "Gate", "Given", "GradientTrainer", "Huber", "Identity",
    "Last", "LayerNorm", "LeakyReLU", "Mean", "Mixture", "MixtureDensity", "NetworkClassifier",
    "NetworkRegressor", "Parallel", "Product", "RMSProp", "RProp", "ReLU", "Residual", "Scaling",
    "Shared", "SiLU", "Sigmoid", "Slice", "Softmax", "Softplus", "Softsign", "Squared", "Stack",
    "SupervisedProblem", "Switch", "Tanh", "as_probabilities", "compare", "find_classes",
    "probability_columns",
]  # fmt: skip

_LAZY = {
    "Comparison": "_compare.results",
    "Estimator": "_estimators.estimator",
    "Forecaster": "_forecast.forecaster",
    "Given": "_estimators.given",
    "NetworkClassifier": "_estimators.classifier",
    "NetworkRegressor": "_estimators.regressor",
    "Scaling": "_estimators.scaling",
    "as_probabilities": "_estimators.classes",
    "compare": "_compare.study",
    "find_classes": "_estimators.classes",
    "probability_columns": "_estimators.classes",
}

# scikit-learn takes a second to import, which looking up a layer should not pay.
__getattr__ = lazy_exports(__name__, _LAZY)

"""Feed-forward layers, wiring, losses, gradient trainers and scikit-learn estimators."""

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
from tectum_nn._trainers.adam import Adam
from tectum_nn._trainers.descent import GradientTrainer
from tectum_nn._trainers.rmsprop import RMSProp
from tectum_nn._trainers.rprop import RProp
from tectum_nn._trainers.sgd import SGD

__all__ = [
    "ELU", "GELU", "SGD", "Absolute", "Adam", "Bidirectional", "BinaryCrossEntropy", "CrossEntropy",
    "Delay", "Dense", "DoubleGate", "Dropout", "Embedding", "Ends", "Feedback", "Gate",
    "GradientTrainer", "Huber", "Identity", "Last", "LayerNorm", "LeakyReLU", "Mean", "Mixture",
    "MixtureDensity", "Parallel", "Product", "RMSProp", "RProp", "ReLU", "Residual", "Shared",
    "SiLU", "Sigmoid", "Slice", "Softmax", "Softplus", "Softsign", "Squared", "Stack", "Switch",
    "Tanh",
]  # fmt: skip

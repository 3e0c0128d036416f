"""Equilibrium propagation learns the irises."""

from sklearn.datasets import load_iris

import tectum
from tectum_eqprop import EqPropClassifier

X, y = load_iris(return_X_y=True)
EqPropClassifier(epochs=40, random_state=0).fit(X, y).save("iris.safetensors")
assert tectum.load("iris.safetensors").score(X, y) > 0.8

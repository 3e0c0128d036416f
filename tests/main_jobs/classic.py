"""A kernel SVM learns the irises, and is saved without pickle."""

from sklearn.datasets import load_iris

import tectum

X, y = load_iris(return_X_y=True)
tectum.save(tectum.models.build("kernel_svm").fit(X, y), "iris.safetensors")
assert tectum.load("iris.safetensors").score(X, y) > 0.9

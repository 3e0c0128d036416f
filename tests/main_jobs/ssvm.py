"""A structured SVM learns the irises, with a solver that needs a quadratic program."""

from sklearn.datasets import load_iris

import tectum

X, y = load_iris(return_X_y=True)
tectum.models.build("multiclass_svm", trainer="n_slack").fit(X, y).save("iris.safetensors")
assert tectum.load("iris.safetensors").score(X, y) > 0.9

"""An estimator learns the irises, and `compare` ranks two layers."""

from sklearn.datasets import load_iris

import tectum
from tectum_nn import NetworkClassifier, compare

X, y = load_iris(return_X_y=True)
NetworkClassifier(trainer="rprop", epochs=30, random_state=0).fit(X, y).save("iris.safetensors")
assert tectum.load("iris.safetensors").score(X, y) > 0.9

bowl = tectum.Dataset(X[:, :1], (X[:, 0] - 6) ** 2, "regression")
layers = ["identity", "dense(8, tanh)"]
found = compare(bowl, layers=layers, trainers="rprop", seeds=6, epochs=20, jobs=1)
assert found.candidates[1].difference.verdict == "better"

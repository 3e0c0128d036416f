"""The seven registries."""

from tectum._plugins.registry import Registry

layers = Registry("layers", "layer", nests=True)
trainers = Registry("trainers", "trainer", nests=True)
environments = Registry("environments", "environment")
losses = Registry("losses", "loss", nests=True)
backends = Registry("backends", "backend")
models = Registry("models", "model")
datasets = Registry("datasets", "data set")

REGISTRIES = layers, trainers, environments, losses, backends, models, datasets

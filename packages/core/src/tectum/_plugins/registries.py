"""The seven registries."""

from tectum._plugins.registry import Registry

layers = Registry("layers", "layer", nests=True)
"""Factories of layers by name; ``layers.build(spec)`` makes one."""
trainers = Registry("trainers", "trainer", nests=True)
"""Factories of trainers by name, from update rules to black-box optimisers."""
environments = Registry("environments", "environment")
"""Factories of Gymnasium environments by name."""
losses = Registry("losses", "loss", nests=True)
"""Factories of losses by name."""
backends = Registry("backends", "backend")
"""Factories of backends by name."""
models = Registry("models", "model")
"""Factories of whatever can be trained or saved, by name."""
datasets = Registry("datasets", "data set")
"""Functions that make the built-in data sets, by name."""

REGISTRIES = layers, trainers, environments, losses, backends, models, datasets

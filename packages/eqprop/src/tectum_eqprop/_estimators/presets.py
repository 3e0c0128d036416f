"""Classifiers set up for MNIST. Each takes any setting of the classifier or of its trainer."""

from dataclasses import fields, replace
from typing import Any

import tectum
from tectum_eqprop._estimators.classifier import EqPropClassifier
from tectum_eqprop._trainer import EqProp

_MNIST: dict[str, Any] = {
    "validation_fraction": 1 / 6,
    "validate_on_last": True,
    "patience": None,
    "scale": "all",
    "dtype": "float32",
}


def net1(**overrides: Any) -> EqPropClassifier:
    """Scellier and Bengio's 784-500-10, as their program runs it."""
    settings = {"energy": "hopfield(500)", "epochs": 25, "steps": 20, "nudged_steps": 4}
    return _of_2017(0.5, (0.1, 0.05), settings | overrides)


def net2(**overrides: Any) -> EqPropClassifier:
    """Their 784-500-500-10."""
    settings = {"energy": "hopfield([500, 500])", "epochs": 60, "steps": 150, "nudged_steps": 6}
    return _of_2017(1.0, (0.4, 0.1, 0.01), settings | overrides)


def net3(**overrides: Any) -> EqPropClassifier:
    """Their 784-500-500-500-10."""
    energy = "hopfield([500, 500, 500])"
    settings = {"energy": energy, "epochs": 500, "steps": 500, "nudged_steps": 8}
    return _of_2017(1.0, (0.128, 0.032, 0.008, 0.002), settings | overrides)


def wide(**overrides: Any) -> EqPropClassifier:
    """One wide hidden layer with centered nudging, even/odd updates and Adam."""
    trainer = EqProp(beta=0.3, rule="adam(lr=0.0005, weight_decay=0.3)", batch_size=100, decay=0.85)
    settings = {"energy": "hopfield(2048)", "epochs": 18, "steps": 6, "nudged_steps": 4}
    return _classifier(trainer, settings | overrides)


def _of_2017(beta: float, rates: tuple[float, ...], settings: dict[str, Any]) -> EqPropClassifier:
    trainer = EqProp(beta=beta, rates=rates, estimator="random_sign", batch_size=20, shuffle=False)
    return _classifier(trainer, {"step_size": 0.5, "persistent": True} | settings)


def _classifier(trainer: EqProp, settings: dict[str, Any]) -> EqPropClassifier:
    trainer = tectum.trainers.build(settings.pop("trainer", trainer))
    changes = {key.name: settings.pop(key.name) for key in fields(EqProp) if key.name in settings}
    return EqPropClassifier(**_MNIST | settings, trainer=replace(trainer, **changes))

"""scikit-learn's own checks. It is imported only for a model that is built on it."""

import functools
from collections.abc import Callable
from typing import Any
from unittest import SkipTest

from tectum._dataset import Dataset
from tectum.testing._outcomes import Checks


def is_estimator(model: object) -> bool:
    return hasattr(model, "__sklearn_tags__")


def scikit_learn_checks(model: Any, data: Dataset) -> Checks:
    from sklearn.utils import estimator_checks as suite

    if len(getattr(data.x, "shape", ())) != 2:
        without_data = (
            suite.check_parameters_default_constructible,
            suite.check_no_attributes_set_in_init,
            suite.check_get_params_invariance,
            suite.check_set_params,
        )
        name = type(model).__name__
        checks = {check.__name__: functools.partial(check, name, model) for check in without_data}
        return {**checks, "scikit-learn": _needs_a_table}
    variants: dict[str, list[Callable[[], None]]] = {}
    for estimator, check in suite.estimator_checks_generator(model):
        function = check
        while isinstance(function, functools.partial):
            function = function.func
        variants.setdefault(function.__name__, []).append(functools.partial(check, estimator))
    return {name: functools.partial(_run_all, checks) for name, checks in variants.items()}


def _run_all(checks: list[Callable[[], None]]) -> None:
    for check in checks:
        check()


def _needs_a_table() -> None:
    raise SkipTest("Its checks that fit a model use tables, and this model takes other data.")

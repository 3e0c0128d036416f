"""The contract of a model: all that the command line does with one."""

import functools
import math
from typing import Any
from unittest import SkipTest

import numpy as np

from tectum._backend import choose_backend
from tectum._dataset import Dataset
from tectum._errors import DataError
from tectum._plugins.registries import models
from tectum.testing._example import Example
from tectum.testing._expect import (
    expect,
    expect_close,
    expect_same,
    skip_if_reference,
    through_a_file,
)
from tectum.testing._outcomes import Checks
from tectum.testing._scikit_learn import is_estimator, scikit_learn_checks

_EPOCHS = 4
_METHODS = "learn", "evaluate", "baseline", "describe", "set_params", "export", "restore"


def model_checks(model: Any, example: Example) -> Checks:
    if not hasattr(model, "learn"):
        return {"saving": lambda: _is_restored(model, example)} if hasattr(model, "export") else {}
    missing = [method for method in _METHODS if not hasattr(model, method)]
    expect(not missing, f"A tectum.Model has {', '.join(missing)} too.")
    trial = _Trial(example)
    is_compiled = getattr(model, "backend", None) == "auto" and hasattr(model, "epochs")
    is_checked_as_estimator = is_estimator(model) and "scikit-learn" not in example.excused
    return {
        "learning": trial.learning,
        "scoring": trial.scoring,
        "seeding": trial.seeding,
        "saving": trial.saving,
        "resuming": trial.resuming,
        **({"backends": trial.backends} if is_compiled else {}),
        **(scikit_learn_checks(model, trial.data) if is_checked_as_estimator else {}),
    }


def _is_restored(model: Any, example: Example) -> None:
    """For a model that does not learn by itself, such as a bare network."""
    loaded = through_a_file(model, example.classes)
    expect_same(loaded.export(), model.export(), "The model differs once saved and loaded.")


def _tables() -> list[Dataset]:
    rng = np.random.default_rng(0)
    classes = np.arange(60) % 3
    x = (np.eye(4)[classes] + rng.uniform(0, 1.4, (60, 4))) / 2.4
    return [Dataset(x, classes, "classification"), Dataset(x, x @ [1, -2, 0.5, 0], "regression")]


class _Trial:
    """A model that has learned for a few epochs, for the checks to compare others with."""

    def __init__(self, example: Example) -> None:
        self.example, self.checkpoints = example, 0
        refusals = []
        for data in self._candidates():
            self.data = data
            try:
                self.model = self._learn(checkpoint=self._count)
                return
            except DataError as error:
                if example.data is not None:
                    raise
                refusals.append(error)
        raise SkipTest(f"It refuses a small table ({refusals[0]}), so it needs data=.")

    def _candidates(self) -> list[Dataset]:
        if self.example.data is not None:
            return [self.example.data]
        model = self.example.make(models)
        is_regressor = is_estimator(model) and model.__sklearn_tags__().regressor_tags
        return _tables()[1:] if is_regressor else _tables()  # it would take classes for amounts

    def _count(self) -> None:
        self.checkpoints += 1

    def _learn(self, epochs: int = _EPOCHS, checkpoint: Any = None, backend: Any = None) -> Any:
        model = self.example.make(models)
        if hasattr(model, "epochs"):
            model.set_params(epochs=epochs)
        if backend is not None:
            model.set_params(backend=backend)
        model.learn(self.data, checkpoint=checkpoint, resume=False)
        return model

    def _conduct(self, model: Any) -> dict[str, Any]:
        predictions = model.infer(self.data) if hasattr(model, "infer") else None
        parameters = model.run_.parameters if hasattr(model, "run_") else None
        scores = dict(model.evaluate(self.data))
        return {"parameters": parameters, "predictions": predictions, "scores": scores}

    @functools.cached_property
    def expected(self) -> dict[str, Any]:
        return self._conduct(self.model)

    def learning(self) -> None:
        if hasattr(self.model, "epochs"):
            expect(hasattr(self.model, "run_"), "learn must set run_, a tectum.Run.")
            expect(self.checkpoints, "learn never calls checkpoint, so a killed run is lost.")
        expect("backend" in self.model.describe(), 'describe must name the "backend".')

    def scoring(self) -> None:
        scores, predictions = self.expected["scores"], self.expected["predictions"]
        is_finite = scores and all(map(math.isfinite, scores.values()))
        expect(is_finite, f"evaluate must give finite scores, and gives {scores}.")
        baseline = self.model.baseline(self.data)
        is_known = all(name.endswith(tuple(scores)) for name in baseline)
        expect(is_known, f"baseline gives other scores: {baseline}.")
        is_each = isinstance(predictions, dict | None) or len(predictions) == len(self.data)
        expect(is_each, "infer must give a prediction for each example.")

    def seeding(self) -> None:
        expect_same(self._conduct(self._learn()), self.expected, "Two runs with one seed differ.")

    def saving(self) -> None:
        loaded = through_a_file(self.model, self.example.classes)
        complaint = "The model behaves differently once saved and loaded."
        expect_same(self._conduct(loaded), self.expected, complaint)

    def resuming(self) -> None:
        if not hasattr(self.model, "epochs") or self.model.run_.epoch < 2:
            raise SkipTest("It learns in one step, so there is no run to break off.")
        resumed = through_a_file(self._learn(self.model.run_.epoch // 2), self.example.classes)
        resumed.set_params(epochs=_EPOCHS)
        resumed.learn(self.data, checkpoint=None, resume=True)
        complaint = "A run that is saved, loaded and resumed differs from an unbroken one."
        expect_same(self._conduct(resumed), self.expected, complaint)
        expect_same(_losses(resumed), _losses(self.model), complaint)

    def backends(self) -> None:
        skip_if_reference(backend := choose_backend(self.example.backend))
        # Only the first epoch, since training magnifies differences in rounding.
        ours, theirs = (_losses(self._learn(1, backend=one)) for one in (backend, "numpy"))
        expect_close([ours], [theirs], f"{backend.name} disagrees with the reference.", 1e-3)


def _losses(model: Any) -> list[float]:
    history = model.run_.history
    return [record[name] for record in history for name in record if name.endswith("loss")]

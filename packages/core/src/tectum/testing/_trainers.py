"""The contract of a trainer."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self
from unittest import SkipTest

from tectum._backend import choose_backend
from tectum._fit import Run, fit
from tectum._plugins.registries import trainers
from tectum._training import Problem
from tectum.testing._example import Example
from tectum.testing._expect import (
    REFERENCE,
    expect,
    expect_close,
    expect_same,
    skip_if_reference,
    through_a_file,
)
from tectum.testing._hooks import kit_hooks
from tectum.testing._outcomes import Checks
from tectum.testing._probes import LeastSquares

_EPOCHS = 8
_SEED = 1


def trainer_checks(trainer: Any, example: Example) -> Checks:
    if not (hasattr(trainer, "train") and isinstance(getattr(trainer, "solves", None), str)):
        return {}
    trial = _Trial(example, trainer.solves)
    is_compiled = trainer.solves == "differentiable" and example.problem is None
    return {
        "descent": trial.descent,
        "seeding": trial.seeding,
        "resuming": trial.resuming,
        "saving": trial.saving,
        **({"backends": trial.backends} if is_compiled else {}),
    }


class _Kept(NamedTuple):
    """What a model's file holds of its training."""

    trainer: Any = None
    run: Run | None = None

    def export(self) -> dict[str, Any]:
        spec = self.trainer and str(trainers.spec_of(self.trainer))
        return {"trainer": spec, "run": self.run and self.run.export()}

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        return cls(trainers.build(saved["trainer"]), saved["run"] and Run.restore(saved["run"]))


class _Trial:
    def __init__(self, example: Example, kind: str) -> None:
        self.example, self.pose = example, example.problem or _problem_of(kind, example)

    def _fit(self, epochs: int = _EPOCHS, trainer: Any = None, resume: Run | None = None) -> Run:
        trainer = trainer or self.example.make(trainers)
        return fit(self.pose(), trainer, epochs=epochs, seed=_SEED, resume=resume)

    @functools.cached_property
    def run(self) -> Run:
        return self._fit()

    def descent(self) -> None:
        before = self.pose().validate().get("loss")
        if before is None:
            raise SkipTest("The problem has no validation loss.")
        expect(self.run.epoch, "It yields no scores.")
        expect(
            self.run.best_loss < before,
            f"In {self.run.epoch} epochs the loss never fell below its first value, {before:.4g}. "
            "Does the trainer write to problem.parameters in place?",
        )

    def seeding(self) -> None:
        complaint = "Two runs with one seed differ. Draw random numbers from (seed, epoch)."
        expect_same(self._fit().parameters, self.run.parameters, complaint)

    def resuming(self) -> None:
        if self.run.epoch < 2:
            raise SkipTest("The run ends in its first epoch, so it cannot be broken off.")
        half = through_a_file(_Kept(run=self._fit(self.run.epoch // 2)), []).run
        complaint = "A resumed run differs from an unbroken one. Keep all it needs in state."
        expect_same(self._fit(resume=half).parameters, self.run.parameters, complaint)

    def saving(self) -> None:
        classes = [type(self.example.make(trainers)), *self.example.classes]
        loaded = through_a_file(_Kept(self.example.recipe(trainers)), classes).trainer
        complaint = "The trainer runs differently once its settings are saved and loaded."
        expect_same(self._fit(trainer=loaded).parameters, self.run.parameters, complaint)

    def backends(self) -> None:
        skip_if_reference(backend := choose_backend(self.example.backend))
        trainer = self.example.make(trainers)
        expected = fit(LeastSquares(REFERENCE), trainer, epochs=_EPOCHS, seed=_SEED)
        complaint = f"{backend.name} disagrees with the reference backend."
        expect_close([self.run.parameters], [expected.parameters], complaint, 1e-7)


def _problem_of(kind: str, example: Example) -> Callable[[], Problem]:
    if kind in LeastSquares.kinds:
        return lambda: LeastSquares(example.backend)
    if offer := dict(kit_hooks().components("problems")).get(kind):
        return offer.load()
    raise SkipTest(
        f"No installed plugin has a problem of the kind {kind!r} to try it on. "
        f"Give one as problem=, or through the hook tectum_problems.{kit_hooks().failure_note()}"
    )

"""The one loop that drives every trainer."""

from __future__ import annotations

import contextlib
import copy
import itertools
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tectum._errors import DivergenceError, PluginError, SpecError
from tectum._graph.value import Array
from tectum._memory import require_memory, size_of
from tectum._plugins.hooks import hooks
from tectum._plugins.registries import trainers
from tectum._plugins.spec import Spec
from tectum._training import Problem, Scores, Trainer

CHECKPOINT_SECONDS = 1.0
"""Epochs can be far quicker than writing a file, so checkpoints are at least this far apart."""
TRAINING_PER_CHECKPOINT = 10
"""And at least so many times as far apart as the last one took, which is long for a large model."""


@dataclass(frozen=True, eq=False)
class Run:
    """How far training has come, with all that is needed to go on from there."""

    trainer: str
    """The trainer's name. Its settings may change when a run resumes."""
    seed: int
    parameters: Array = field(repr=False)
    """After the last epoch."""
    best_parameters: Array = field(repr=False)
    """With the lowest validation loss; the last, if there is no validation."""
    state: dict[str, Any] = field(default_factory=dict, repr=False)
    history: list[dict[str, float]] = field(default_factory=list, repr=False)
    """A record for each epoch. Validation scores begin with ``validation_``."""
    epoch: int = 0
    best_epoch: int = 0
    best_loss: float = math.inf
    seconds: float = 0.0
    stopped: str = ""
    """One of epochs, converged, patience, time, diverged, interrupted and error."""

    def export(self) -> dict[str, Any]:
        saved = {**vars(self), "history": _as_table(self.history[: self.epoch])}
        if self.best_epoch == self.epoch:
            del saved["best_parameters"]
        return saved

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Run:
        history = _as_records(**saved["history"])
        return cls(**{"best_parameters": saved["parameters"], **saved, "history": history})


def _as_table(history: list[dict[str, float]]) -> dict[str, Any]:
    """As JSON, a million epochs would be more than a model file's metadata can hold."""
    names = list(dict.fromkeys(itertools.chain.from_iterable(history)))
    return {
        "names": names,
        "values": np.array([[record.get(name, 0) for record in history] for name in names], float),
        "given": np.array([[name in record for record in history] for name in names], bool),
    }


def _as_records(names: list[str], values: Array, given: Array) -> list[dict[str, float]]:
    return [
        dict(itertools.compress(zip(names, row, strict=True), present)) | {"epoch": epoch}
        for epoch, row, present in zip(itertools.count(1), values.T.tolist(), given.T.tolist())
    ]


def fit(
    problem: Problem,
    trainer: Trainer | Spec | str,
    *,
    epochs: int,
    patience: int | None = None,
    max_seconds: float | None = None,
    seed: int = 0,
    resume: Run | None = None,
    checkpoint: Callable[[Run], None] | None = None,
) -> Run:
    """Train ``problem.parameters`` in place, and leave the best ones there.

    It stops after ``epochs`` in all, after ``patience`` epochs without a lower validation loss,
    after ``max_seconds``, or when the trainer has converged. Given a run to ``resume``, it gives
    the very result of an unbroken run.

    ``checkpoint`` is called with the best parameters in place: between epochs, and at the end,
    however that comes. So Ctrl-C and ``DivergenceError`` lose only the unfinished epoch.
    """
    _require_count("epochs", epochs, least=0)
    _require_count("patience", 1 if patience is None else patience, least=1)
    solver = _suitable(trainer, problem)
    count, size = problem.parameters.size, problem.parameters.nbytes
    # The first, the latest, the best and the next.
    require_memory(4 * size, f"Training {count:,} parameters", "Use a smaller model.")
    run = _starting_point(problem, trainers.name_of(type(solver)), seed, resume)
    state, hook = copy.deepcopy(run.state), hooks().call
    problem.parameters[...] = run.parameters
    began = time.perf_counter()
    next_checkpoint = began + CHECKPOINT_SECONDS
    earlier_seconds, stopped = run.seconds, "error"
    hook.tectum_run_start(run=run, epochs=epochs)
    try:
        steps = solver.train(problem, state, run.seed, run.epoch)
        while not (reason := _reason_to_stop(run, epochs, patience, max_seconds, began)):
            scores = next(steps, None)
            if scores is None:
                break
            run = _advance(run, problem, state, scores, earlier_seconds - began)
            hook.tectum_run_progress(run=run, record=run.history[-1])
            if checkpoint and (now := time.perf_counter()) > next_checkpoint:
                problem.parameters[...] = run.best_parameters
                checkpoint(run)
                problem.parameters[...] = run.parameters
                took = time.perf_counter() - now
                pause = max(CHECKPOINT_SECONDS, TRAINING_PER_CHECKPOINT * took)
                next_checkpoint = now + took + pause
        stopped = reason or "converged"
    except KeyboardInterrupt:
        stopped = "interrupted"
        raise
    except DivergenceError:
        stopped = "diverged"
        raise
    finally:
        run = replace(run, history=run.history[: run.epoch], stopped=stopped)
        problem.parameters[...] = run.best_parameters
        try:
            # With no epoch finished, a failed run has nothing worth replacing an earlier file for.
            if checkpoint and (run.epoch or stopped in ("epochs", "converged", "time")):
                checkpoint(run)
        finally:
            hook.tectum_run_end(run=run)
    return run


def _require_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise SpecError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def _suitable(trainer: Trainer | Spec | str, problem: Problem) -> Trainer:
    solver: Trainer = trainers.build(trainer)
    if getattr(solver, "solves", None) in problem.kinds:
        return solver
    fitting = []
    for name in trainers:
        with contextlib.suppress(PluginError):
            if getattr(trainers[name], "solves", None) in problem.kinds:
                fitting.append(name)
    raise SpecError(
        f"{trainer} cannot train this model, whose problem is {' and '.join(problem.kinds)}. "
        f"Trainers that can: {', '.join(fitting) or 'none is installed'}."
    )


def _starting_point(problem: Problem, trainer: str, seed: int, resume: Run | None) -> Run:
    if resume is None:
        _require_count("seed", seed, least=0)
        start = problem.parameters.copy()
        return Run(trainer, int(seed), start, start)
    if resume.trainer != trainer:
        raise SpecError(f"This run was trained by {resume.trainer}, so {trainer} cannot resume it.")
    if resume.parameters.shape != problem.parameters.shape:
        raise SpecError("This run belongs to a model with another number of parameters.")
    return replace(resume, history=resume.history[: resume.epoch], stopped="")


def _reason_to_stop(
    run: Run, epochs: int, patience: int | None, max_seconds: float | None, began: float
) -> str:
    if patience is not None and run.epoch - run.best_epoch >= patience:
        return "patience"
    if run.epoch >= epochs:
        return "epochs"
    if max_seconds is not None and time.perf_counter() - began >= max_seconds:
        return "time"
    return ""


def _advance(
    run: Run, problem: Problem, state: dict[str, Any], scores: Scores, clock: float
) -> Run:
    """The run one epoch on. It is a new object, so that Ctrl-C cannot leave it half updated."""
    require_memory(size_of([problem.parameters, state]), "Keeping an epoch", "Use a smaller model.")
    epoch, parameters = run.epoch + 1, problem.parameters.copy()
    is_finite = math.isfinite(scores.get("loss", 0)) and np.isfinite(parameters).all()
    validation = problem.validate() if is_finite else {}
    if not is_finite or not math.isfinite(validation.get("loss", 0)):
        raise DivergenceError(
            f"The loss or the weights stopped being finite in epoch {epoch}; the model is as it "
            "was before that. Lower the learning rate, clip the gradient, or scale the data."
        )
    seconds = clock + time.perf_counter()
    record = {"epoch": epoch, "seconds": seconds, **{k: float(v) for k, v in scores.items()}}
    record |= {f"validation_{name}": float(value) for name, value in validation.items()}
    run.history.append(record)
    run = replace(
        run, epoch=epoch, parameters=parameters, state=copy.deepcopy(state), seconds=seconds
    )
    loss = record.get("validation_loss")
    if loss is None:
        return replace(run, best_parameters=parameters, best_epoch=epoch)
    if loss < run.best_loss:
        return replace(run, best_parameters=parameters, best_epoch=epoch, best_loss=loss)
    return run

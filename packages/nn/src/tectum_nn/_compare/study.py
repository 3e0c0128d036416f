"""``compare``: every candidate on every seed."""

import copy
import dataclasses
import itertools
import math
import warnings
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, Literal

import numpy as np

import tectum
from tectum import Backend, Dataset, Network, Spec, SpecError
from tectum_nn._compare.budget import within_budget
from tectum_nn._compare.draws import Data, draws_of
from tectum_nn._compare.results import Candidate, Comparison
from tectum_nn._compare.statistics import differences
from tectum_nn._compare.trial import Trial, run_trials
from tectum_nn._hooks import tectum_propose_model

MOST_SEEDS = 100_000
LARGEST_BUDGET = 100_000_000


def compare(
    data: Data,
    *,
    layers: Any = None,
    trainers: Any = None,
    then: Any = None,
    budget: int | Literal["reference"] | None = None,
    seeds: int | Sequence[int] = 20,
    alpha: float = 0.05,
    jobs: int | None = -1,
    model: str | Spec | None = None,
    progress: Callable[[int, int], None] | None = None,
    **settings: Any,
) -> Comparison:
    """Train each candidate on each seed, and test its held-out scores against the first one's.

    Parameters
    ----------
    data : a file, the spec of a data set, a ``tectum.Dataset``, or a function from a seed to one
        A seed gives every candidate the same training, validation and test data.
    layers, trainers : a spec or object, or a list of them
        Each layer is tried with each trainer. Left out, the model's own is used.
    then : layers that follow each candidate's, and that a budget does not resize
    budget : a number of parameters, or "reference" for as many as the first layer's network has
        Each layer gets the most ``units`` or ``cells`` that keep its network within it.
    seeds : how many, from 0 up, or which
    alpha : the chance of any false "better" or "worse"
    jobs : joblib's ``n_jobs``, which does not change the scores
    model : the spec of a model; left out, the classifier or the regressor
    progress : called with the number of finished runs and of all
    settings : for the model, such as ``epochs``, ``loss`` and ``backend``

    Examples
    --------
    >>> found = compare("xor", layers=["identity", "dense(8, tanh)"], seeds=6, epochs=30, jobs=1)
    >>> found.candidates[1].difference.verdict
    'better'
    """
    seeds = _seed_list(seeds)
    _check_options(alpha, budget, settings)
    draws = draws_of(data)
    train, test = draws.split(seeds[0])
    base = _base_model(model, train, settings)
    models = _candidates(base, train, _listed(layers), _listed(trainers), _listed(then), budget)
    # Whatever is wrong with a candidate or the test data shows here, before any training.
    untrained = [_untrained(one, train) for one in models.values()]
    (metric, baseline), *_ = untrained[0].baseline(test).items()

    trials: list[Trial] = []
    for trial in run_trials(list(models.values()), draws, seeds, metric, jobs):
        trials.append(trial)
        if progress:
            progress(len(trials), len(seeds) * len(models))
    scores, seconds = np.reshape(trials, (len(seeds), len(models), 2)).T
    lower_is_better = metric == "mse"
    tests = [None, *differences(scores, lower_is_better=lower_is_better, alpha=alpha)]
    candidates = [
        Candidate(
            name,
            untrained[row].describe()["parameters"],
            scores[row].tolist(),
            seconds[row].tolist(),
            [seed for seed, score in zip(seeds, scores[row], strict=True) if math.isnan(score)],
            tests[row],
        )
        for row, name in enumerate(models)
    ]
    backend = untrained[0].describe()["backend"]
    comparison = Comparison(
        candidates, metric, lower_is_better, baseline, seeds, alpha, draws.origin, backend
    )
    for message in comparison.warnings:
        warnings.warn(message, stacklevel=2)
    return comparison


def _seed_list(seeds: Any) -> list[int]:
    listed = range(int(seeds)) if isinstance(seeds, Integral) else seeds
    if not (
        isinstance(listed, Sequence | np.ndarray)
        and 0 < len(listed[: MOST_SEEDS + 1]) <= MOST_SEEDS
        and all(isinstance(seed, Integral) and int(seed) >= 0 for seed in listed)
        and len(set(listed)) == len(listed)
    ):
        raise SpecError(
            f"seeds takes a count from 1 to {MOST_SEEDS}, or a list of different whole numbers "
            f"from 0 up, not {seeds!r}."
        )
    return [int(seed) for seed in listed]


def _check_options(alpha: Any, budget: Any, settings: dict[str, Any]) -> None:
    if not (isinstance(alpha, float) and 0 < alpha < 1):
        raise SpecError(f"alpha must be above 0 and below 1, not {alpha!r}.")
    is_count = isinstance(budget, Integral) and 0 < int(budget) <= LARGEST_BUDGET
    if not is_count and budget not in (None, "reference"):
        raise SpecError(
            f"budget takes a number of parameters up to {LARGEST_BUDGET}, or 'reference' for as "
            f"many as the first layer's network has, not {budget!r}."
        )
    if "random_state" in settings:
        raise SpecError("Each seed is its runs' random_state. Choose them with seeds=.")


def _base_model(spec: str | Spec | None, train: Dataset, settings: dict[str, Any]) -> Any:
    if (spec := spec or tectum_propose_model(train)) is None:
        raise SpecError("These data name no task, so say which model: 'classifier' or 'regressor'.")
    model = tectum.models.build(spec, **settings)
    if not all(hasattr(model, name) for name in ("learn", "layers", "trainer", "backend")):
        raise SpecError(f"The model {spec} has no layers and trainer to compare.")
    if getattr(model, "loss", None):  # as an object, since a worker lacks what was added here
        model = _with(model, loss=tectum.losses.build(model.loss))
    return _with(model, backend=_one_thread(model.backend))


def _one_thread(given: Any) -> Backend:
    """The number of threads sets the order of a sum, so it may not follow that of the workers."""
    backend: Any = Network(1, ["identity"], backend=given).backend
    is_left_open = getattr(backend, "threads", 1) is None
    return dataclasses.replace(backend, threads=1) if is_left_open else backend


def _candidates(
    base: Any, train: Dataset, layers: list[Any], trainers: list[Any], then: list[Any], budget: Any
) -> dict[str, Any]:
    """Models by name. They hold objects, as a worker lacks what this process has registered."""
    if max(len(layers), len(trainers)) < 2:
        raise SpecError("Name two or more layers, or trainers. The first is the reference.")
    if not layers and (then or budget):
        raise SpecError("A budget, and layers that follow, need the layer itself to be named.")

    def around(layer: Any) -> Any:
        if layer is None:
            return base
        built = [tectum.layers.build(one) for one in (layer, *then)]
        if not all(isinstance(one, tectum.Layer) for one in built):
            raise SpecError(f"A candidate is one layer, not {layer!r}. Join several with stack().")
        return _with(base, layers=built)

    def count(layer: Any) -> int:
        return _untrained(around(layer), train).describe()["parameters"]

    if budget == "reference":
        layers[1:] = [within_budget(layer, count(layers[0]), count) for layer in layers[1:]]
    elif budget:
        layers = [within_budget(layer, budget, count) for layer in layers]
    models = {}
    for layer, trainer in itertools.product(layers or [None], trainers or [base.trainer]):
        varied = [layer] * (len(layers) > 1) + [trainer] * (len(trainers) > 1)
        name = " with ".join(map(str, varied))
        if name in models:
            raise SpecError(f"{name} is among the candidates twice.")
        models[name] = _with(around(layer), trainer=tectum.trainers.build(trainer))
    return models


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [given]


def _with(model: Any, **settings: Any) -> Any:
    model = copy.copy(model)
    model.set_params(**settings)
    return model


def _untrained(model: Any, train: Dataset) -> Any:
    model = _with(model, epochs=0)
    model.learn(train)
    return model

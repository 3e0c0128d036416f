"""Tests a structure's searches against its own features and loss."""

import functools
import reprlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tectum import Array, SpecError
from tectum_ssvm._python_oracle import (
    features,
    read_examples,
    read_only,
    score,
    size_of,
    task_loss,
    true_output,
)
from tectum_ssvm._structure import LatentStructure, Structure

_TOLERANCE = 1e-6


def check_structure(
    structure: Structure,
    X: Any,
    y: Any,
    *,
    outputs: Callable[[Any], Iterable[Any]] | None = None,
    trials: int = 12,
    seed: int = 0,
) -> None:
    """Raise ``SpecError`` if a search returns an output that another one beats.

    Each example is searched under ``trials`` random weights, from those that the loss outweighs to
    those that outweigh it. The rivals are the truth and all that any search of the example has
    returned. ``outputs(x)`` adds more: on small examples, list them all.

    The weights keep to the structure's bounds, on which a search may rely. Only the features and
    the loss of a structure that is not ``exact`` are checked.
    """
    size, random = size_of(structure), np.random.default_rng(seed)
    limits = structure.constraints()
    for example, (x, truth) in enumerate(zip(*read_examples(X, y), strict=True)):
        output = true_output(structure, x, truth, None)
        if own := task_loss(structure, truth, output):
            raise SpecError(f"loss must be 0 for the truth, and is {own} for example {example}.")
        indices, values = features(structure, x, output)
        if not all(map(np.array_equal, (indices, values), features(structure, x, output))):
            raise SpecError(f"joint_feature gave two answers for example {example} and its truth.")
        scales = np.geomspace(0.03, 30, trials) / (np.linalg.norm(values) or 1)
        draws = [random.normal(0, scale, size) for scale in scales]
        if limits:
            draws = [np.clip(weights, limits.lower, limits.upper) for weights in draws]
        claims = [claim for w in draws for claim in _claims(structure, read_only(w), x, truth)]
        rivals = [output, *(found for _, found, _ in claims), *(outputs(x) if outputs else ())]
        for call, found, merit in claims:
            claimed, best = merit(found), max(rivals, key=merit)
            if structure.exact and merit(best) > claimed + _TOLERANCE * (1 + abs(merit(best))):
                raise SpecError(
                    f"On example {example}, {call} It returned {reprlib.repr(found)}, which gives "
                    f"{claimed:.6g}, but {reprlib.repr(best)} gives {merit(best):.6g}. Mend it, "
                    "or set exact = False if it is meant to be approximate."
                )


def _claims(
    structure: Structure, w: Array, x: Any, truth: Any
) -> Iterable[tuple[str, Any, Callable[[Any], float]]]:
    """What each search promises, what it returned, and the function that it should maximise."""
    scored = functools.partial(score, structure, w, x)
    loss = functools.partial(task_loss, structure, truth)
    output = true_output(structure, x, truth, w)
    yield "argmax(w, x) must maximise w·Ψ.", structure.argmax(w, x), scored
    yield (
        "argmax(w, x, truth) must maximise w·Ψ + loss.",
        structure.argmax(w, x, truth),
        lambda y: scored(y) + loss(y),
    )
    if type(structure).slack_argmax is not Structure.slack_argmax:
        yield (
            "slack_argmax must maximise loss (1 + w·Ψ - w·Ψ(truth)).",
            structure.slack_argmax(w, x, output),
            lambda y: loss(y) * (1 + scored(y) - scored(output)),
        )
    if isinstance(structure, LatentStructure):
        yield (
            "complete must maximise w·Ψ over the hidden values of the true label.",
            output,
            lambda y: scored(y) if _is_same(y[0], truth) else -np.inf,
        )


def _is_same(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    return bool(first == second)

"""Results that share their memory with an argument, which must be read before it is overwritten."""

from collections.abc import Mapping, Sequence
from typing import Any

from tectum._graph.program import argument
from tectum._schedule.plan import (
    Buffer,
    Mode,
    Phase,
    Place,
    Pointwise,
    Role,
    Stage,
    Write,
    stages_of,
)


def protect_arguments(phases: list[Phase], in_place: Mapping[int, int]) -> None:
    """Where a result would be written too early, put it aside, and copy it after all else."""
    stages, copies = list(stages_of(phases)), dict[Any, Pointwise]()
    for result in _written_too_early(stages, in_place):
        aside = Buffer(Role.WORK, result.shape)
        for stage in stages:
            _redirect(stage, result, aside)
        copy = copies.setdefault(result.shape, Pointwise(result.shape, []))
        value = argument(result.shape)
        copy.reads[value] = Place(aside, aside.shape)
        copy.writes.append(Write(value, Place(result, result.shape), Mode.STORE))
    if copies:
        phases.append(Phase(True, [*copies.values()], []))


def _written_too_early(stages: Sequence[Stage], in_place: Mapping[int, int]) -> list[Buffer]:
    written: dict[int, list[tuple[Stage, Place]]] = {index: [] for index in in_place.values()}
    found = dict[Buffer, None]()
    for stage in stages:
        for target in stage.targets:
            if target.buffer.role is Role.RESULT and target.buffer.key in in_place:
                written[in_place[target.buffer.key]].append((stage, target))
        for source in (one for one in stage.sources if one.buffer.role is Role.ARGUMENT):
            for writer, target in written.get(source.buffer.key, ()):
                is_own = writer is stage and _is_elementwise(stage, source, target)
                if _overlap(source, target) and not is_own:
                    found[target.buffer] = None
    return list(found)


def _is_elementwise(stage: Stage, source: Place, target: Place) -> bool:
    """Whether each element is loaded and then stored in one go, which no other thread shares."""
    is_same = (source.shape, _extent(source)) == (target.shape, _extent(target))
    return is_same and isinstance(stage, Pointwise) and stage.shape == target.shape


def _extent(place: Place) -> range:
    _, width, rows = place.shape
    return range(
        place.offset, place.offset + (rows - 1) * (place.pitch or place.buffer.shape.width) + width
    )


def _overlap(*places: Place) -> bool:
    extents = list(map(_extent, places))
    return max(one.start for one in extents) < min(one.stop for one in extents)


def _redirect(stage: Stage, old: Buffer, new: Buffer) -> None:
    if isinstance(stage, Pointwise):  # no other stage writes a result
        stage.writes = [
            one._replace(target=one.target._replace(buffer=new))
            if one.target.buffer is old
            else one
            for one in stage.writes
        ]

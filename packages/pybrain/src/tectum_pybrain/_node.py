"""An element that stands for a PyBrain object: its class, name, arguments and parameters."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from xml.etree.ElementTree import Element

from tectum import Array, ModelFileError
from tectum_pybrain import _literals

_CANNOT_REBUILD = {
    "PermutationConnection": "PyBrain does not save its permutation",
    "PartialSoftmaxLayer": "PyBrain does not save its slice length",
    "MixtureDensityLayer": "PyBrain does not save its number of components",
    **dict.fromkeys(
        ("BidirectionalNetwork", "MultiDimensionalRNN", "MultiDimensionalLSTM"),
        "PyBrain's files do not keep such a network whole",
    ),
    **dict.fromkeys(
        ("GaussianLayer", "StateDependentLayer", "BernoulliLayer"), "its output is random"
    ),
}


class Node:
    def __init__(self, element: Element) -> None:
        self._element = element
        self._kind = element.get("class", element.tag).rpartition(".")[2]
        self._arguments = {one.tag: one.attrib["val"] for one in element if "val" in one.attrib}
        self._parameters: Array | None = None
        self.name = element.get("name", "")

    def __str__(self) -> str:
        return f"the {self._kind[:60]} {self.name[:60]!r}"

    def kind(self, known: Collection[str]) -> str:
        """The short name of the class, which must be one of ``known``."""
        if self._kind in _CANNOT_REBUILD:
            raise ModelFileError(f"{self} cannot be rebuilt, because {_CANNOT_REBUILD[self._kind]}")
        if self._kind not in known:
            raise ModelFileError(f"{self} is of an unknown class. Known here: {', '.join(known)}")
        return self._kind

    def is_marked(self, mark: str) -> bool:
        """PyBrain asks whether a mark is there, and not what it says."""
        return mark in self._element.attrib

    def children(self, group: str) -> list[Node]:
        return [Node(element) for element in self._element.iterfind(f"{group}/*")]

    def named(self, group: str) -> dict[str, Node]:
        found: dict[str, Node] = {}
        for child in self.children(group):
            if found.setdefault(child.name, child) is not child:
                raise ModelFileError(f"{child} has the same name as another of the {group}")
        return found

    def allow(self, *arguments: str) -> None:
        """Refuse any other argument, which might change the equations."""
        if others := self._arguments.keys() - {"name", *arguments}:
            raise ModelFileError(f"{self} has the unknown argument {min(others)[:60]!r}")

    def _text(self, argument: str) -> str:
        if argument not in self._arguments:
            raise ModelFileError(f"{self} lacks the argument {argument!r}")
        return self._arguments[argument]

    def whole(self, argument: str, default: int | None = None) -> int:
        if default is not None and argument not in self._arguments:
            return default
        return _literals.whole_number(self._text(argument), f"{argument} of {self}")

    def flag(self, argument: str) -> bool:
        return _literals.boolean(self._arguments.get(argument, "False"), f"{argument} of {self}")

    def choice(self, argument: str, nodes: Mapping[str, Node]) -> Node:
        """The node that an argument names."""
        name = self._text(argument)
        if name not in nodes:
            raise ModelFileError(f"{self} has the {argument} {name[:60]!r}, which is not there")
        return nodes[name]

    def parameters(self, count: int) -> Array:
        # Every connection that shares a mother asks her again.
        if self._parameters is None or len(self._parameters) != count:
            text = self._element.findtext("Parameters", "[]")
            self._parameters = _literals.numbers(text, count, str(self))
        return self._parameters

"""XML for a reader that must account for every element and attribute."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from tectum import DataError
from tectum.reading import read_xml

MAX_BYTES = 4 * 2**20


def parse(path: Path) -> tuple[Node, list[str]]:
    """Return the root and the text of each comment."""
    root, comments = read_xml(path, MAX_BYTES)
    return Node(root), comments


class Node:
    """An element that remembers what was asked of it, so that nothing goes unread."""

    def __init__(self, element: Element, parent: Node | None = None) -> None:
        self.tag = element.tag.rpartition("}")[2]
        self.name = element.get("name", "")
        self._parent = parent
        self._attributes = element.attrib
        self._asked = {"name"}
        self._text = "".join([element.text or "", *(child.tail or "" for child in element)]).strip()
        self._children = [Node(child, self) for child in element]

    def __str__(self) -> str:
        if self.name:
            return f"<{self.tag} name={self.name[:60]!r}>"
        return f"<{self.tag}>" + (f" in {self._parent}" if self._parent else "")

    def all(self, *tags: str) -> list[Node]:
        self._asked.update(f"<{tag}>" for tag in tags)
        return [child for child in self._children if child.tag in tags]

    def maybe(self, *tags: str) -> Node | None:
        found = self.all(*tags)
        if len(found) > 1:
            raise DataError(f"{self} has a second <{found[1].tag}>, and only one is supported.")
        return found[0] if found else None

    def one(self, *tags: str) -> Node:
        if (found := self.maybe(*tags)) is None:
            held = " ".join(dict.fromkeys(f"<{child.tag}>" for child in self._children))
            wanted = " or ".join(f"<{tag}>" for tag in tags)
            raise DataError(f"{self} needs {wanted}, and has {held or 'nothing'}.")
        return found

    def has(self, attribute: str) -> bool:
        self._asked.add(attribute)
        return attribute in self._attributes

    def text(self, attribute: str, default: str | None = None) -> str:
        if self.has(attribute):
            return self._attributes[attribute]
        if default is None:
            held = ", ".join(self._attributes) or "none"
            raise DataError(f"{self} needs the attribute {attribute}, and has {held}.")
        return default

    def number(self, attribute: str) -> float:
        text = self.text(attribute)
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if math.isnan(value):
            raise DataError(f"{self} has {attribute}={text[:60]!r}, which is not a number.")
        return value

    def vector(self, attributes: str = "xyz") -> tuple[float, ...]:
        return tuple(map(self.number, attributes))

    def unread(self) -> Iterator[str]:
        for attribute in self._attributes:
            # One in a namespace of its own, like the schema's location, is not about the scene.
            if attribute not in self._asked and not attribute.startswith("{"):
                yield f"the attribute {attribute} of {self}"
        if self._text:
            yield f"the text {self._text[:30]!r} in {self}"
        for child in self._children:
            yield from child.unread() if f"<{child.tag}>" in self._asked else [str(child)]

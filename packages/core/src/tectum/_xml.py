"""XML, read within limits."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException, ElementTree

from tectum._errors import DataError

MAX_ELEMENTS = 20_000
MAX_ATTRIBUTES = 200_000
MAX_DEPTH = 16


class _BoundedBuilder(TreeBuilder):
    def __init__(self) -> None:
        super().__init__()
        self.comments: list[str] = []
        self._elements = self._depth = 0

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        self._elements += 1
        self._depth += 1
        if self._elements > MAX_ELEMENTS:
            raise DataError(f"It has more than {MAX_ELEMENTS} elements.")
        if self._depth > MAX_DEPTH:
            raise DataError(f"Its elements are nested more than {MAX_DEPTH} deep.")
        return super().start(tag, attributes)

    def end(self, tag: str, /) -> Any:
        self._depth -= 1
        return super().end(tag)

    def comment(self, text: str | None, /) -> Any:
        self.comments.append(text or "")


def parse(path: Path, max_bytes: int) -> tuple[Element, list[str]]:
    if path.stat().st_size > max_bytes:
        raise DataError(f"It is larger than {max_bytes // 2**20} MiB.")
    contents = path.read_bytes().lstrip()
    if contents.count(b"=") > MAX_ATTRIBUTES:  # the builder sees a tag only once it is all parsed
        raise DataError(f"It has more than {MAX_ATTRIBUTES} attributes.")
    builder = _BoundedBuilder()
    parser = ElementTree.XMLParser(target=builder, forbid_dtd=True)
    try:
        parser.feed(contents)
        return parser.close(), builder.comments
    except DataError:
        raise
    except DefusedXmlException as error:
        raise DataError("It has a DOCTYPE, which could declare entities.") from error
    except (ParseError, LookupError, ValueError) as error:  # the last two for an unknown encoding
        raise DataError(f"It is cut short or is not well-formed XML ({error}).") from error

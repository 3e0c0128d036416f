"""How chunk tags are spelt."""

import re
from collections.abc import Collection

CHUNK_TAG = re.compile(r"O|(?P<place>[BIESLU])(?:-(?P<type>.+))?")
"""BIO, BIOES or BILOU, in which L stands for E and U for S."""


def mostly_chunk_tags(cells: Collection[str]) -> bool:
    """Bare letters are not enough, since a table's classes may be B and S."""
    tags = [tag for tag in map(CHUNK_TAG.fullmatch, cells) if tag]
    return 2 * len(tags) > len(cells) and any(tag["type"] for tag in tags)

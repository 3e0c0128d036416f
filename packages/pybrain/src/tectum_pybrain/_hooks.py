import re
from pathlib import Path

import tectum
import tectum_pybrain


@tectum.hookimpl
def tectum_open_model(path: Path) -> tectum.Network | None:
    try:
        with path.open("rb") as file:
            head = file.read(2**16)
    except OSError:
        return None  # core says why
    is_safetensors = head[8:9] == b"{"  # whose header may hold any text
    # Without its zero bytes, UTF-16 shows the tag too.
    has_tag = re.search(rb"<(!DOCTYPE\s+)?PyBrain\b", head.replace(b"\0", b""))
    return tectum_pybrain.read_network(path) if has_tag and not is_safetensors else None

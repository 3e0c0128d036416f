"""What ``tectum check`` cannot guess about this package's components."""

import tectum


@tectum.hookimpl
def tectum_examples() -> dict[str, str]:
    return {"layers.pybrain": "pybrain({'a': ('TanhLayer', 4)}, [], ['a'], ['a'])"}

"""Without CuPy, which is an extra, it says what to install, and `auto` passes it by."""

import tectum
from tectum.compiler import choose_backend

try:
    tectum.backends.build("cupy")
except tectum.BackendError as error:
    refusal = str(error)
else:
    refusal = ""
assert "cupy" in refusal.lower(), refusal
assert "install" in refusal.lower(), refusal
assert choose_backend("auto").name != "cupy"

"""Any network as a PyTorch module, PyTorch's recurrent layers as networks, and a torch backend."""

from typing import TYPE_CHECKING

from tectum import lazy_exports
from tectum_backend_torch._backend import TorchBackend

if TYPE_CHECKING:
    from tectum_backend_torch._from_module import from_module
    from tectum_backend_torch._module import NetworkModule, to_module
    from tectum_backend_torch._recurrent import RecurrentModule, to_recurrent_module

__all__ = [
    "NetworkModule", "RecurrentModule", "TorchBackend", "from_module", "to_module",
    "to_recurrent_module",
]  # fmt: skip

_NEED_TORCH = {
    "from_module": "_from_module",
    "NetworkModule": "_module",
    "to_module": "_module",
    "RecurrentModule": "_recurrent",
    "to_recurrent_module": "_recurrent",
}

# backend="auto" looks at every backend, and should not pay for importing torch.
__getattr__ = lazy_exports(__name__, _NEED_TORCH)

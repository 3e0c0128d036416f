"""Compiles the shared machine code, once for each target and precision."""

import functools

from tectum_backend_cpu._ir import Module
from tectum_backend_cpu._jit import MachineCode
from tectum_backend_cpu._runtime.chunks import define_next_chunk
from tectum_backend_cpu._runtime.pool import Pool, define_pool
from tectum_backend_cpu._runtime.products import Tiling, define_products
from tectum_backend_cpu._target import Target, host

_PRODUCTS = "multiply", "multiply_task", "outer", "outer_task", "pack"


def control_source(target: Target) -> str:
    module = Module()
    define_pool(module, target)
    define_next_chunk(module)
    return str(module)


def products_source(target: Target, bits: int) -> str:
    module = Module()
    define_products(module, Tiling.of(target, bits))
    return str(module)


class Library:
    """Programs call these functions by address, so their own code is the same in every process."""

    def __init__(self, target: Target, bits: int) -> None:
        self.pool = _pool()
        control = self.pool.code
        self._products = MachineCode(products_source(target, bits), target)
        self.addresses = {
            "pool": self.pool.address,
            **{name: control.address(name) for name in ("parallel", "next_chunk")},
            **{name: self._products.address(name) for name in _PRODUCTS},
        }


library = functools.cache(Library)


@functools.cache
def _pool() -> Pool:
    return Pool(MachineCode(control_source(host()), host()))

"""Compiles the shared machine code, once for each target and precision."""

import functools
import inspect
from pathlib import Path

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
        # Writing this IR takes 40 ms, so the files that write it stand for it in the cache.
        files = inspect.getfile(Module), inspect.getfile(define_products), __file__
        key = repr([Tiling.of(target, bits), *(Path(file).read_bytes() for file in files)])
        self._products = MachineCode(key, target, lambda: products_source(target, bits))
        self.addresses = {
            "pool": self.pool.address,
            **{name: control.address(name) for name in ("parallel", "next_chunk")},
            **{name: self._products.address(name) for name in _PRODUCTS},
        }


library = functools.cache(Library)


@functools.cache
def _pool() -> Pool:
    return Pool(MachineCode(control_source(host()), host()))

"""What kernels need of the processor, and numba cannot say. Only kernels can call these."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tectum import Array

_INT = ir.IntType(32)


def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", (), kind)
        to_read, every_cache, data_cache = _INT(0), _INT(3), _INT(1)
        builder.call(function, [address, to_read, every_cache, data_cache])

    return types.void(array, types.intp), emit


prefetch: Callable[[Array, int], None] = intrinsic(_prefetch)  # type: ignore[assignment]
"""Start loading the element at a flat index of a contiguous array. Any index is harmless."""

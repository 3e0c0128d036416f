"""gemm as the cuBLAS manual defines it: columns first, and with its checks on the arguments."""

import ctypes
import enum
import functools
from types import SimpleNamespace

import numpy as np

from .cupy import Stream

Operation = enum.IntEnum("Operation", {"N": 0, "T": 1})
Math = enum.IntEnum("Math", {"DEFAULT_MATH": 0, "TF32_TENSOR_OP_MATH": 3})
handles = []


def create():
    handles.append(SimpleNamespace(mode=Math.DEFAULT_MATH, stream=None, workspace=None))
    return len(handles) - 1


def set_math_mode(handle, mode):
    handles[handle].mode = mode


def set_stream(handle, stream_id):
    handles[handle].stream, handles[handle].workspace = Stream.by_pointer[stream_id], None


def set_workspace(handle, workspace, workspace_size_in_bytes):
    assert workspace % 256 == 0
    handles[handle].workspace = workspace


def _gemm(kind, handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc):
    def matrix(address, rows, columns, leading, operation=Operation.N):
        if operation == Operation.T:
            return matrix(address, columns, rows, leading).T
        assert leading >= max(1, rows)
        numbers = np.ctypeslib.as_array((kind * (leading * columns)).from_address(address))
        return numbers.reshape(columns, leading).T[:rows]

    alpha, beta = kind.from_address(alpha).value, kind.from_address(beta).value
    left, right = matrix(a, m, k, lda, transa), matrix(b, k, n, ldb, transb)
    out = matrix(c, m, n, ldc)

    def work():
        with np.errstate(all="ignore"):
            out[...] = alpha * (left @ right) + (beta * out if beta else 0)

    assert handles[handle].workspace
    handles[handle].stream.do("product", work)


sgemm = functools.partial(_gemm, ctypes.c_float)
dgemm = functools.partial(_gemm, ctypes.c_double)

"""The C++ that every module begins with. It needs no header."""

from typing import Any

import numpy as np

from tectum.compiler import NOISE_BITS, noise, noise_key
from tectum_backend_cupy._codegen.source import Bits, Source

# No contraction, so that a value that is computed again in the backward pass has the same bits.
COMPILER_OPTIONS = ("--std=c++17", "--fmad=false")

_FRAME = """
// How the steps along one axis are packed into rows. A null table stands for a regular batch.
struct Steps {
  const i64 *starts, *lengths, *offsets;
  i64 count, longest;

  INLINE i64 start(i64 slot, i64 example) const {
    return starts ? starts[slot] : example * longest;
  }
  INLINE i64 length(i64 slot) const { return offsets ? lengths[slot] : longest; }
  INLINE i64 row_of(i64 step) const { return offsets ? offsets[step] : step * count; }
  INLINE i64 step_of(i64 row, i64 first, i64 last) const {
    if (!offsets) return row / count;
    while (last - first > 1) {
      const i64 middle = (first + last) / 2;
      if (offsets[middle] <= row) first = middle; else last = middle;
    }
    return first;
  }
};

// All that changes between calls. Kernels take only its address, so their graph can be replayed.
struct Frame {
  unsigned long long bad_table;
  double bad_index;
  i64 seed, count;
  const i64* order;
  Steps steps[AXES];
  i64 sizes[GRID], strides[GRID];
  real* buffers[BUFFERS];

  // A bad index is reported to the host, and meanwhile stands for row 0.
  INLINE i64 checked(real index, i64 rows) {
    if (index >= 0 && double(index) < double(rows) && index == floor(index)) return i64(index);
    if (atomicCAS(&bad_table, 0ull, (unsigned long long)rows) == 0) bad_index = index;
    return 0;
  }
};
"""

_ARITHMETIC = """
INLINE real add(real a, real b) { return a + b; }
INLINE real larger(real a, real b) { return a > b || a != a ? a : b; }
INLINE real smaller(real a, real b) { return a < b || a != a ? a : b; }
INLINE real sigmoid(real a) { return 1 / (1 + exp(-a)); }
INLINE real softplus(real a) { return larger(a, 0) + log1p(exp(-fabs(a))); }
"""

_TEAM = """
// The threads that share a row: a power of two. Beyond a warp, a team is its whole block.
template <int SIZE> struct Team {
  static constexpr int LANES = SIZE < 32 ? SIZE : 32;

  static INLINE int rank() { return threadIdx.x % SIZE; }
  static INLINE unsigned mask() {
    return 0xffffffffu >> (32 - LANES) << (threadIdx.x % 32 / LANES * LANES);
  }
  static INLINE void sync() {
    if constexpr (SIZE > 32) __syncthreads(); else __syncwarp(mask());
  }

  // Within each run of RUN lanes, all of which get the result.
  template <int RUN, real COMBINE(real, real)> static INLINE real reduce_lanes(real value) {
#pragma unroll
    for (int distance = RUN / 2; distance; distance /= 2)
      value = COMBINE(value, __shfl_xor_sync(mask(), value, distance));
    return value;
  }

  template <real COMBINE(real, real)> static INLINE real reduce(real value) {
    value = reduce_lanes<LANES, COMBINE>(value);
    if constexpr (SIZE > 32) {
      __shared__ real warps[SIZE / 32];
      if (rank() % 32 == 0) warps[rank() / 32] = value;
      __syncthreads();
      value = warps[0];
      for (int warp = 1; warp < SIZE / 32; ++warp) value = COMBINE(value, warps[warp]);
      __syncthreads();
    }
    return value;
  }
};
"""

_WEIGHTS = """
// A matrix in a team's registers. SPLIT threads share a column, each taking four rows in turn,
// which lets it read x from shared memory sixteen bytes at a time.
template <int SIZE, int DEPTH, int WIDTH, int SPLIT> struct Weights {
  static constexpr int COLUMNS = SIZE / SPLIT, PASSES = (WIDTH + COLUMNS - 1) / COLUMNS;
  static constexpr int TURN = 4 * SPLIT, ROWS = (DEPTH + TURN - 1) / TURN * 4;
  real held[PASSES][ROWS];

  static INLINE int column(int pass) { return pass * COLUMNS + Team<SIZE>::rank() / SPLIT; }
  static INLINE int row(int i) { return i / 4 * TURN + Team<SIZE>::rank() % SPLIT * 4 + i % 4; }
  static INLINE bool has_row(int i) { return (i / 4 + 1) * TURN <= DEPTH || row(i) < DEPTH; }

  INLINE Weights(const real* matrix, i64 down, i64 across) {
#pragma unroll
    for (int pass = 0; pass < PASSES; ++pass)
#pragma unroll
      for (int i = 0; i < ROWS; ++i) {
        const bool exists = has_row(i) && column(pass) < WIDTH;
        held[pass][i] = exists ? matrix[row(i) * down + column(pass) * across] : 0;
      }
  }

  // Calls store(column, value) once for each column of addend + x @ matrix.
  template <typename Store> INLINE void multiply(const real* x, const real* addend, Store store) {
#pragma unroll
    for (int pass = 0; pass < PASSES; ++pass) {
      const bool stores = column(pass) < WIDTH && Team<SIZE>::rank() % SPLIT == 0;
      const real start = addend && stores ? addend[column(pass)] : 0;  // arrives meanwhile
      real sums[4] = {};
#pragma unroll
      for (int i = 0; i < ROWS; ++i)
        if (has_row(i)) sums[i % 4] = fma(x[row(i)], held[pass][i], sums[i % 4]);
      real sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
      sum = Team<SIZE>::template reduce_lanes<SPLIT, add>(sum);
      if (stores) store(column(pass), start + sum);
    }
  }
};
"""


def frame_type(axes: int, grid: int, buffers: int) -> np.dtype[Any]:
    """The host's twin of the kernels' ``Frame``. C++ has no empty arrays."""
    steps = [(name, np.int64) for name in ("starts", "lengths", "offsets", "count", "longest")]
    return np.dtype(
        [
            ("bad_table", np.int64),
            ("bad_index", np.float64),
            *[(name, np.int64) for name in ("seed", "count", "order")],
            ("steps", steps, (max(axes, 1),)),
            *[(name, np.int64, (max(grid, 1),)) for name in ("sizes", "strides")],
            ("buffers", np.int64, (max(buffers, 1),)),
        ]
    )


def prelude(dtype: np.dtype[Any], frame: np.dtype[Any]) -> str:
    axes, grid, buffers = (frame[name].shape[0] for name in ("steps", "sizes", "buffers"))
    header = (
        "#define INLINE __device__ __forceinline__\n"
        "using i64 = long long;\n"
        f"using real = {'float' if dtype == np.float32 else 'double'};\n"
        f"constexpr int AXES = {axes}, GRID = {grid}, BUFFERS = {buffers};\n"
    )
    check = f'static_assert(sizeof(Frame) == {frame.itemsize}, "the host has another Frame");\n'
    return header + _FRAME + check + _ARITHMETIC + _uniform() + _TEAM + _WEIGHTS


def _uniform() -> str:
    """Core's hash, traced."""
    source, names = Source(), ("seed", "site", "example", "step", "column")
    with source.block(f"INLINE real uniform({', '.join(f'unsigned {name}' for name in names)})"):
        *coordinates, column = (Bits(name, source) for name in names)
        bits = noise(noise_key(*coordinates), column)  # type: ignore[arg-type]
        source.line(f"return real({bits}) / {2**NOISE_BITS};")
    return str(source)

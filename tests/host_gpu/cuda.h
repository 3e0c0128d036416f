// What generated CUDA source needs in order to compile as plain C++. For the tests alone.
#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static  // blocks run one after another

struct Index { unsigned x; };
extern Index threadIdx, blockIdx;

void __syncthreads();
void __syncwarp(unsigned mask);
double __shfl_xor_sync(unsigned mask, double value, int distance);
inline float __shfl_xor_sync(unsigned mask, float value, int distance) {
  return __shfl_xor_sync(mask, double(value), distance);
}

inline unsigned long long atomicCAS(unsigned long long* at, unsigned long long expected,
                                    unsigned long long value) {
  return __sync_val_compare_and_swap(at, expected, value);
}
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }

// <cmath> would take longer to compile than the kernels do.
namespace cuda {
#define UNARY(name)                                               \
  inline float name(float a) { return __builtin_##name##f(a); } \
  inline double name(double a) { return __builtin_##name(a); }
UNARY(fabs) UNARY(floor) UNARY(sqrt) UNARY(exp) UNARY(log) UNARY(log1p)
UNARY(sin) UNARY(cos) UNARY(tanh)
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
}
using namespace cuda;

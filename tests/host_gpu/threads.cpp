// Runs a grid on the host. Each thread is a fibre that goes as far as it can before the next has a
// turn, in an order that changes with every launch, so a missing barrier gives a wrong result.
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "cuda.h"

Index threadIdx, blockIdx;

namespace {

using Kernel = void (*)(void*, long long, long long, long long, long long);
enum class State { ready, waits_for_block, waits_for_lanes, done };

struct Fibre {
  jmp_buf place;
  bool has_begun = false;
  State state;
  unsigned mask;
  double offered;
  char stack[1 << 17];
};

Fibre fibres[1024];
jmp_buf scheduler;
Kernel kernel;
long long* arguments;
bool is_misused;
std::minstd_rand order_source;

void pause(State state) {
  Fibre& self = fibres[threadIdx.x];
  self.state = state;
  if (!_setjmp(self.place)) _longjmp(scheduler, 1);
}

void run_kernels() {
  for (;;) {
    kernel((void*)arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
    pause(State::done);
  }
}

void resume(unsigned thread) {
  Fibre& fibre = fibres[threadIdx.x = thread];
  if (_setjmp(scheduler)) return;
  if (fibre.has_begun) _longjmp(fibre.place, 1);
  fibre.has_begun = true;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = fibre.stack, .ss_size = sizeof fibre.stack};
  makecontext(&context, run_kernels, 0);
  setcontext(&context);
}

// Stricter than a GPU: every thread that a barrier names must reach it, and none may have returned.
bool release(unsigned threads) {
  bool released = false;
  for (unsigned thread = 0; thread < threads; ++thread) {
    if (fibres[thread].state != State::waits_for_lanes) continue;
    Fibre* warp = fibres + thread / 32 * 32;
    const unsigned mask = fibres[thread].mask;
    unsigned arrived = 0;
    for (int lane = 0; lane < 32; ++lane)
      if (warp[lane].state == State::waits_for_lanes && warp[lane].mask == mask) arrived |= 1u << lane;
    if (arrived != mask) continue;
    for (int lane = 0; lane < 32; ++lane)
      if (mask >> lane & 1) warp[lane].state = State::ready;
    released = true;
  }
  const auto waits = [](const Fibre& fibre) { return fibre.state == State::waits_for_block; };
  if (released || !std::all_of(fibres, fibres + threads, waits)) return released;
  for (unsigned thread = 0; thread < threads; ++thread) fibres[thread].state = State::ready;
  return true;
}

}  // namespace

void __syncthreads() { pause(State::waits_for_block); }

void __syncwarp(unsigned mask) {
  fibres[threadIdx.x].mask = mask;
  pause(State::waits_for_lanes);
}

double __shfl_xor_sync(unsigned mask, double value, int distance) {
  fibres[threadIdx.x].offered = value;
  __syncwarp(mask);
  const unsigned partner = threadIdx.x ^ distance;
  is_misused |= distance >= 32 || !(mask >> partner % 32 & 1);
  value = fibres[partner].offered;
  __syncwarp(mask);
  return value;
}

// Returns false if threads were left waiting, or shuffled with a lane outside their mask.
extern "C" bool launch(Kernel function, unsigned blocks, unsigned threads, long long* words) {
  kernel = function, arguments = words, is_misused = false;
  std::vector<unsigned> order(threads);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), order_source);
  for (unsigned block = blocks; block--;) {
    blockIdx.x = block;
    for (unsigned thread : order) fibres[thread].state = State::ready;
    do {
      for (unsigned thread : order)
        if (fibres[thread].state == State::ready) resume(thread);
    } while (release(threads));
    for (unsigned thread : order)
      if (fibres[thread].state != State::done) fibres[thread].has_begun = false, is_misused = true;
  }
  return !is_misused;
}

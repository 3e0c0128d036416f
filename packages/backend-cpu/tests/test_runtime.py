"""Threads, processes, memory and the cache on disk."""

import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import llvmlite.binding as llvm
import numpy as np
import pytest

import tectum
from tectum import ops
from tectum.compiler import schedule
from tectum_backend_cpu import CpuBackend, _jit
from tectum_backend_cpu._codegen.program import Rendering
from tectum_backend_cpu._jit import compile_object
from tectum_backend_cpu._runtime.library import control_source, products_source
from tectum_backend_cpu._target import Target, host


@dataclass(frozen=True)
class Gated(tectum.Layer):
    units: int

    def step(self, scope, x):
        h = scope.state("h", self.units)
        keep = ops.sigmoid(scope.dense("keep", x, h, units=self.units))
        new = ops.tanh(scope.dense("new", x, keep * h, units=self.units))
        return scope.update(h, keep * h + (1 - keep) * new)


def value_and_gradient(net, x):
    y, pullback = net.vjp(x)
    return np.concatenate(y), pullback(y)


def ragged(count, longest, width):
    rng = np.random.default_rng(0)
    return [rng.normal(size=(n, width)) for n in rng.integers(1, longest + 1, count)]


@pytest.mark.parametrize("bits", [128, 256, 512])
@pytest.mark.parametrize(("inputs", "units", "count"), [(3, 5, 200), (67, 211, 23), (130, 64, 1)])
def test_float32_agrees_with_the_float64_reference(bits, inputs, units, count):
    if bits > host().vector_bits:
        pytest.skip("this CPU has narrower vectors")
    net = tectum.Network(inputs, [Gated(units)], backend=CpuBackend(vector_bits=bits, threads=3))
    reference = tectum.Network(inputs, [Gated(units)], backend="numpy", dtype="float64")
    x = ragged(count, 40, inputs)
    for ours, exact in zip(
        value_and_gradient(net, x), value_and_gradient(reference, x), strict=True
    ):
        np.testing.assert_allclose(ours, exact, atol=2e-5 * abs(exact).max())


def test_a_sequence_gives_the_same_bits_alone_and_in_any_batch():
    net, x = tectum.Network(7, [Gated(37)], backend="cpu(threads=2)"), ragged(60, 30, 7)
    for together, sequence in zip(net(x), x, strict=True):
        assert np.array_equal(together, net([sequence])[0])


def test_callers_in_many_threads_get_the_same_bits_every_time():
    net, x = tectum.Network(9, [Gated(48)], backend="cpu(threads=3)"), ragged(40, 60, 9)
    expected = value_and_gradient(net, x)
    with ThreadPoolExecutor(4) as pool:
        for y, gradient in pool.map(lambda _: value_and_gradient(net, x), range(60)):
            assert np.array_equal(y, expected[0])
            assert np.array_equal(gradient, expected[1])


def test_the_callers_denormals_survive_a_call():
    tectum.compile(ops.tanh, "cpu")(np.ones(3))
    assert np.float32(1e-38) / np.float32(100) > 0


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_prediction_holds_nothing_for_each_step_but_its_output():
    net = tectum.Network(2, [Gated(64), Gated(64), Gated(1)], backend="cpu")
    x = np.zeros((4, 20_000, 2), np.float32)
    net(x[:, :100])
    assert peak_bytes(lambda: net(x)) < 4 * 20_000 * 4 + 20_000


def test_training_memory_follows_the_steps_that_there_are():
    net = tectum.Network(2, [Gated(32)], backend="cpu(threads=2)")
    held = [net.vjp(np.zeros((1, 1, 2)))]

    def forward(lengths):
        x = [np.zeros((n, 2), np.float32) for n in lengths]
        return peak_bytes(lambda: held.append(net.vjp(x)))

    small, large, lopsided = forward([500] * 20), forward([5000] * 20), forward([9000] + [1] * 999)
    assert large < 10.5 * small
    assert lopsided < 2.5 * small  # padded, it would be 900 times as large


def test_a_scan_that_is_not_differentiated_keeps_only_its_state():
    function = tectum.compile(
        lambda x, n: ops.scan(lambda s, _: (s + 1, None), x, steps=n)[0], "cpu"
    )
    x = np.zeros((3, 64))
    function(x, 1)
    assert peak_bytes(lambda: function(x, 100_000)) < 500_000
    assert np.all(function(x, 100_000) == 100_000)


SCRIPT = """
import os, threading, numpy as np, tectum
function = tectum.compile(lambda x: tectum.ops.sum_rows(tectum.ops.tanh(x)))
def work():
    assert np.allclose(function(np.ones((4000, 100))), 4000 * np.tanh(1), rtol=1e-4)
work()
"""


def start(script, **environment):
    command = [sys.executable, "-c", SCRIPT + script]
    return subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    )


def finish(process):
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 0
    return output.strip()


@pytest.mark.parametrize("limit", ["1", "3"])
def test_the_thread_limit_of_a_joblib_worker_is_honoured(limit):
    assert finish(start("print(threading.active_count())", OMP_NUM_THREADS=limit)) == limit


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_computes_and_compiles_with_threads_of_its_own():
    script = """
if os.fork() == 0:
    work()
    print(threading.active_count(), tectum.compile(lambda x: x + 1)(1.0).item(), flush=True)
    os._exit(0)
assert os.wait()[1] == 0
work()
"""
    assert finish(start(script, OMP_NUM_THREADS="2")) == "2 2.0"


def test_processes_share_the_cache_and_mend_it(tmp_path):
    for process in [start("", TECTUM_CACHE=str(tmp_path)) for _ in range(3)]:
        finish(process)
    files = {path: path.read_bytes() for path in (tmp_path / "cpu").iterdir()}
    kept, cut, swapped = files
    inode = kept.stat().st_ino
    cut.write_bytes(files[cut][:-100])
    swapped.write_bytes(files[kept])
    finish(start("", TECTUM_CACHE=str(tmp_path)))
    assert {path: path.read_bytes() for path in (tmp_path / "cpu").iterdir()} == files
    assert kept.stat().st_ino == inode


def test_the_cache_drops_what_has_gone_unused_for_longest(tmp_path, monkeypatch):
    def use(name):
        before = set(tmp_path.glob("cpu/*.o"))
        _jit.MachineCode(f"define void @{name}() {{ ret void }}", host())
        return set(tmp_path.glob("cpu/*.o")) - before

    monkeypatch.setenv("TECTUM_CACHE", str(tmp_path))
    monkeypatch.setattr(_jit, "_MOST_FILES", 2)
    (first,), (second,) = use("first"), use("second")
    (tmp_path / "cpu" / "notes").touch()
    for age, path in enumerate([tmp_path / "cpu" / "notes", first, second]):
        os.utime(path, (age, age))
    assert not use("first")
    (third,) = use("third")
    assert {path.name for path in tmp_path.glob("cpu/*")} == {first.name, third.name, "notes"}


def test_a_program_too_long_to_compile_is_refused():
    with pytest.raises(tectum.BackendError, match="at most 400,000"):
        compile_object("\n" * 400_001, host())
    with pytest.raises(tectum.BackendError, match="at most 1,500,000"):
        compile_object(("\n" * 300_000 + "\ndefine ") * 6, host())


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "file").touch()
    assert finish(start("print('ran')", TECTUM_CACHE=str(tmp_path / "file" / "below"))) == "ran"


def test_the_code_compiles_for_64_bit_arm():
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target, programs = Target("aarch64-unknown-linux-gnu", "generic", "+neon", 128), []

    class Recorder(CpuBackend):
        def compile(self, program):
            programs.append(program)
            return super().compile(program)

    tectum.Network(3, [Gated(5)], backend=Recorder()).vjp(np.ones((1, 1, 3)))
    cell = Rendering(schedule(programs[0]), target, 32).source
    for source in cell, control_source(target), products_source(target, 32):
        elf = compile_object(source, target)
        assert int.from_bytes(elf[18:20], "little") == 183  # the ELF code of AArch64


@pytest.mark.parametrize("spec", ["cpu(threads=0)", "cpu(vector_bits=100)"])
def test_impossible_settings_are_refused(spec):
    with pytest.raises(tectum.TectumError, match=r"threads|vectors"):
        tectum.compile(ops.tanh, spec)(1.0)


@pytest.mark.parametrize("threads", [1, 3, 11])
@pytest.mark.parametrize("count", [0, 1, 7, 64, 65])
def test_large_matrices_give_the_same_for_few_rows_as_for_many(threads, count):
    def descend(weights, x, bias):
        first, second = weights
        y = ops.tanh(ops.tanh(x[3:] @ first + bias) @ second) @ second.T
        slopes = ops.grad(y * y, weights)
        return y, first - slopes[0], ops.sum_rows(slopes[1])

    rng = np.random.default_rng(0)
    weights = rng.normal(0, 0.05, (311, 227)), rng.normal(0, 0.05, (227, 83))
    arguments = weights, rng.normal(size=(80, 314)), rng.normal(size=227)
    rows = rng.permutation(80)[:count]
    ours, theirs = (
        tectum.compile(descend, backend, dtype="float64", matrices="weights")(*arguments, rows=rows)
        for backend in (CpuBackend(threads=threads), "numpy")
    )
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-11)


@pytest.mark.parametrize("shape", [(1, 70_000), (3, 30_000), (70_000, 1)])
def test_a_large_matrix_may_be_a_single_row_or_column(shape):
    def product(w, x):
        return x @ w, ops.grad(ops.sin(x @ w), w)

    rng = np.random.default_rng(0)
    w, x = rng.normal(size=shape), rng.normal(size=(5, shape[0]))
    y, slope = tectum.compile(product, "cpu(threads=5)", dtype="float64", matrices="w")(w, x)
    np.testing.assert_allclose(y, x @ w, atol=1e-9)
    np.testing.assert_allclose(slope.reshape(shape), x.T @ np.cos(x @ w), atol=1e-8)


def test_a_wide_stream_gives_the_same_before_and_after_it_packs_its_weights():
    net = tectum.Network(300, [Gated(250)], backend="cpu(threads=2)", dtype="float64")
    x, stream = np.random.default_rng(0).normal(size=(3, 6, 300)), net.stream()
    steps = np.stack([stream(x[:, t]) for t in range(6)], 1)
    np.testing.assert_allclose(steps, net(x), atol=1e-12)


@pytest.mark.parametrize(("words", "width"), [(2000, 19), (20_000, 1)])
def test_a_large_tables_gradient_forgets_the_rows_of_earlier_batches(words, width):
    layers, rng = [f"embedding({words}, {width})", "rnn(64)"], np.random.default_rng(0)
    ours, theirs = (
        tectum.Network(1, layers, backend=which, dtype="float64")
        for which in (CpuBackend(threads=3), "numpy")
    )
    for _ in range(3):
        x, dy = rng.integers(words, size=(12, 40, 1)) // 100 * 100, rng.normal(size=(12, 40, 64))
        np.testing.assert_allclose(ours.vjp(x)[1](dy), theirs.vjp(x)[1](dy), atol=1e-10)


@pytest.mark.parametrize(("count", "threads"), [(1, 2), (3, 3), (9, 2)])
def test_huge_matrices_that_threads_share_by_columns_give_the_references_gradient(count, threads):
    layers, rng = ["lstm(190)", "last", "dense(701)"], np.random.default_rng(0)
    ours, theirs = (
        tectum.Network(3, layers, backend=which, dtype="float64")
        for which in (CpuBackend(threads=threads), "numpy")
    )
    x, dy = rng.normal(size=(count, 5, 3)), rng.normal(size=(count, 701))
    np.testing.assert_allclose(ours(x), theirs(x), atol=1e-12)
    np.testing.assert_allclose(ours.vjp(x)[1](dy), theirs.vjp(x)[1](dy), atol=1e-10)

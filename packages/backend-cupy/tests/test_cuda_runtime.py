"""Graphs, streams, arrays on the device, and what happens when something is missing."""

import ctypes
import importlib.util
import inspect
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import tectum
from tectum import ops
from tectum_backend_cupy import CupyBackend, _requirements
from tectum_backend_cupy._steps import Steps

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3, 7, 4)).astype(np.float32)
OFF_CHIP = "lstm(128)"


def pair(spec, backend):
    return [tectum.Network(4, [spec], backend=which) for which in (backend, "numpy")]


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, equal_nan=False)


def foreign_array(export, device):
    class Foreign:
        def __dlpack__(self, **options):
            return export(**options)

        def __dlpack_device__(self):
            return 2, device

    return Foreign()


def test_the_backend_keeps_the_contract(gpu):
    tectum.testing.check_backend(gpu)


@pytest.mark.parametrize("reverse", [False, True])
def test_chunks_cover_every_step_once_and_are_as_full_as_they_may_be(reverse):
    for lengths in [9, 9, 9], [9, 4, 4, 1], [1]:
        steps = Steps.of(np.array(lengths))
        live = [sum(length > step for length in lengths) for step in range(lengths[0])]
        for most in range(len(lengths), sum(lengths) + 2):
            chunks = [
                list(run[::-1] if reverse else run) for run in steps.chunks(most, reverse=reverse)
            ]
            assert np.concatenate(chunks).tolist() == sorted(range(lengths[0]), reverse=reverse)
            rows = [sum(live[step] for step in chunk) for chunk in chunks]
            assert max(rows) <= most
            assert all(
                n + live[after[0]] > most for n, after in zip(rows, chunks[1:], strict=False)
            )


def test_a_small_cell_queues_the_same_work_for_any_number_of_steps(host_gpu):
    network, counts = tectum.Network(4, ["lstm(8)"], backend="cupy"), []
    for steps in 2, 7:
        host_gpu.calls.clear()
        y, pullback = network.vjp(X[:, :steps])
        pullback(y)
        counts.append(dict(host_gpu.calls))
    assert counts[0] == counts[1]
    assert counts[0]["product"] == 3  # the input's, and the gradient of each matrix


def test_a_large_cell_is_replayed_as_a_graph_that_sees_new_arguments(host_gpu):
    ours, theirs = pair(OFF_CHIP, "cupy")
    for call in range(3):
        host_gpu.calls.clear()
        ours.parameters = theirs.parameters = 0.9 * ours.parameters
        close(ours(X + call), theirs(X + call))
        assert host_gpu.calls["product"] == (0 if call else 1 + X.shape[1])
        assert host_gpu.calls["graph"] == bool(call)


def test_graphs_are_dropped_when_the_batch_changes_shape(gpu):
    ours, theirs = pair(OFF_CHIP, gpu)
    for lengths in [(3, 2, 1)] * 3 + [(1, 3, 2), (2, 2, 2), (2, 2, 2), (4, 1, 1), (4, 1)]:
        x = [X[i, :length] for i, length in enumerate(lengths)]
        close(np.concatenate(ours(x)), np.concatenate(theirs(x)))


def test_work_past_the_limit_of_graphs_is_still_done(host_gpu, monkeypatch):
    monkeypatch.setattr("tectum_backend_cupy._queue.MOST_NODES", 5)
    ours, theirs = pair(OFF_CHIP, "cupy")
    for _ in range(3):
        close(ours(X), theirs(X))
    assert not host_gpu.calls["graph"]


@pytest.mark.parametrize("width", [3, 300])
def test_a_scan_ends_soon_after_every_example_has_halted(gpu, width):
    def grow(x, w):
        def step(state, _):
            return (state[0] @ w, state[1] + 1), None

        start = x, ops.zeros_like(x[0])
        return ops.scan(step, start, steps=2**24, until=lambda state: state[0][0] > 100)[0][1]

    function = tectum.compile(grow, gpu, dtype="float64", matrices=["w"])
    x = np.array([[1.0], [50], [10]]).repeat(width, 1)
    for _ in range(3):
        steps = function.backend.to_numpy(function(x, 1.1 * np.eye(width)))
        assert steps.ravel().tolist() == (np.log(100 / x[:, 0]) // np.log(1.1) + 1).tolist()


@pytest.mark.parametrize("trainer", ["sgd", "rprop", "adam(clip=0.5)", "rmsprop(truncate=3)"])
def test_a_trainer_reaches_the_weights_that_the_reference_does(gpu, trainer):
    nn = pytest.importorskip("tectum_nn")
    ours, theirs = (
        nn.NetworkClassifier(["gru(3)"], trainer=trainer, epochs=3, backend=which)
        .fit(np.tile(X, (4, 1, 1)), [0, 1, 2] * 4)
        .network_.parameters
        for which in (gpu, "numpy")
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("name", sorted(tectum.losses))
def test_a_loss_keeps_its_contract_on_the_gpu(gpu, name):
    tectum.testing.check_registered(tectum.losses, name, backend=gpu).require()


@pytest.mark.parametrize(
    "spec",
    ["eqprop(hopfield([6]))", "eqprop(hopfield([220, 200]), steps=4)", "eqprop(resistive([6]))"],
)
@pytest.mark.filterwarnings("ignore::tectum.ConvergenceWarning")
def test_an_energy_network_learns_what_the_reference_does(gpu, spec):
    pytest.importorskip("tectum_eqprop")
    x, y = X.reshape(-1, 4).astype(float), np.arange(21) % 3
    models = (tectum.models.build(spec, backend=which, epochs=2) for which in (gpu, "numpy"))
    ours, theirs = (model.fit(x, y).network_.parameters for model in models)
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


def test_training_waits_for_the_gpu_once_an_epoch_and_not_for_each_batch(host_gpu):
    nn = pytest.importorskip("tectum_nn")
    waits = []
    for size in 24, 2:
        host_gpu.calls.clear()
        model = nn.NetworkRegressor(["rnn(3)"], trainer=f"adam(batch_size={size})", epochs=2)
        model.set_params(backend="cupy").fit(np.tile(X, (8, 1, 1)), np.arange(24.0))
        waits.append(host_gpu.calls["to host"])
    assert waits[0] == waits[1]
    assert host_gpu.calls["graph"] > 20


def test_a_model_that_was_saved_on_the_gpu_loads_on_another_backend(gpu, tmp_path):
    network = tectum.Network(4, ["lstm(8)"], backend=gpu)
    network.save(tmp_path / "model.safetensors")
    loaded = tectum.load(tmp_path / "model.safetensors")
    assert loaded.backend.name != "cupy"
    close(loaded(X), network(X))


def test_arrays_on_the_device_stay_there(host_gpu):
    ours, theirs = pair("lstm(8)", "cupy")
    y, pullback = ours.vjp(host_gpu.asarray(X), wrt=("parameters", "x"))
    found = y, *pullback(y)
    assert not host_gpu.calls["to host"]
    y, pullback = theirs.vjp(X, wrt=("parameters", "x"))
    for on_device, expected in zip(found, (y, *pullback(y)), strict=True):
        close(on_device.get(), expected)
    with pytest.raises(tectum.DataError, match="x is not in the host's memory"):
        theirs(host_gpu.asarray(X))


def test_another_librarys_array_is_used_in_place_through_dlpack(host_gpu):
    foreign = foreign_array(X.__dlpack__, device=0)
    assert CupyBackend().asarray(foreign, X.dtype).data.ptr == X.ctypes.data
    close(CupyBackend().asarray(foreign, np.dtype("float64")).get(), X)


def test_a_torch_module_runs_on_the_backend_whose_buffers_are_where_its_tensors_are(
    host_gpu, monkeypatch
):
    torch, bridge = map(pytest.importorskip, ("torch", "tectum_backend_torch"))
    monkeypatch.setattr(host_gpu.limits, "dlpack_type", 1)
    found = []
    for network in pair("gru(3)", "cupy"):
        module, x = bridge.to_recurrent_module(network), torch.tensor(X, requires_grad=True)
        module(x)[0].sin().sum().backward()
        found.append(torch.cat([module.weight.grad, x.grad.ravel()]))
    close(*found)
    assert host_gpu.calls["kernel"]


def test_a_torch_module_waits_for_its_tensors_before_it_reuses_memory(host_gpu, monkeypatch):
    """PyTorch's stream may still be reading a result that has gone back to CuPy's pool."""
    torch, bridge = map(pytest.importorskip, ("torch", "tectum_backend_torch"))
    monkeypatch.setattr(host_gpu.limits, "dlpack_type", 1)
    module, order = bridge.to_module(pair("gru(3)", "cupy")[0]), []
    module(torch.tensor(X))
    monkeypatch.setattr("tectum.compiler.is_on_device", torch.is_tensor)
    for name in "from_dlpack", "empty":
        monkeypatch.setattr(host_gpu, name, noting(order, getattr(host_gpu, name)))
    module(torch.tensor(X[:2]))
    assert order[0] == "from_dlpack"


def noting(order, function):
    return lambda *args: order.append(function.__name__) or function(*args)


def test_work_on_another_stream_is_ordered_within_that_on_the_workspaces_own(host_gpu):
    network, x = tectum.Network(4, ["lstm(8)"], backend="cupy"), host_gpu.asarray(X)
    with host_gpu.cuda.Stream() as first:
        y, pullback = network.vjp(x)
    before = host_gpu.calls.total()
    with host_gpu.cuda.Stream() as second:
        pullback(y)
        assert second.awaited == [(first, before)]
        assert first.awaited == [(second, host_gpu.calls.total())]
        del pullback
        network.vjp(x)  # takes a workspace from this stream's pool
    assert len(second.awaited) == 1


def test_threads_that_come_and_go_share_one_handle_of_cublas(host_gpu):
    from tests.host_gpu import cublas

    (ours, theirs), before = pair(OFF_CHIP, "cupy"), len(cublas.handles)
    for _ in range(2):
        with ThreadPoolExecutor(3) as pool:
            close(list(pool.map(ours, [X, -X, 2 * X])), [theirs(x) for x in (X, -X, 2 * X)])
    assert len(cublas.handles) == before + 1


def test_a_network_works_on_a_gpu_that_is_not_the_current_one(host_gpu):
    ours, theirs = pair("gru(3)", "cupy(device=1)")
    backend, streams = ours.backend, (ours.stream(), theirs.stream())
    y, pullback = ours.vjp(backend.asarray(X, X.dtype))
    close(backend.to_numpy(pullback(y)), theirs.vjp(X)[1](theirs(X)))
    for step in range(4):
        close(*(stream(X[:, step]) for stream in streams))
        for stream in streams if step == 2 else ():
            stream.retire([1])


@pytest.mark.parametrize(
    "spec",
    ["classifier([gru(3), last], trainer=adam(truncate=3))", "eqprop(hopfield([6]))"],
)
@pytest.mark.filterwarnings("ignore::tectum.ConvergenceWarning")
def test_a_model_learns_on_a_gpu_that_is_not_the_current_one(host_gpu, spec):
    pytest.importorskip("tectum_eqprop")
    x = X[:, 0] if spec.startswith("eqprop") else X
    ours, theirs = (
        tectum.models.build(spec, backend=which, epochs=2).fit(x, [0, 1, 2]).network_.parameters
        for which in ("cupy(device=1)", "numpy")
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_an_array_that_dlpack_refuses_is_named(host_gpu):
    def refuse(**options):
        raise BufferError("Can't export tensors that require gradient")

    for number, message in (1, "x is on GPU 1, and the backend on GPU 0"), (0, "x .* gradient"):
        foreign = foreign_array(refuse, device=number)
        with pytest.raises(tectum.DataError, match=message):
            CupyBackend().asarray(foreign, X.dtype, "x")


@pytest.mark.parametrize(("spec", "mode"), [("cupy", 0), ("cupy(tf32=True)", 3)])
def test_tf32_is_used_only_on_request(host_gpu, spec, mode):
    from tests.host_gpu import cublas

    tectum.Network(4, ["dense(2)"], backend=spec)(X)
    assert cublas.handles[-1].mode == mode


def test_running_out_of_memory_names_the_batch_size_and_keeps_the_checkpoint(
    host_gpu, monkeypatch, tmp_path, capsys
):
    from tectum._cli.app import main

    out = tmp_path / "model.safetensors"
    command = ["train", "xor", "--backend", "cupy", "--out", str(out), "--epochs"]
    with pytest.raises(SystemExit, match="0"):
        main([*command, "1"])
    saved = tectum.load(out).network_.parameters
    monkeypatch.setattr(host_gpu.limits, "free_bytes", 2**20)
    with pytest.raises(SystemExit, match="2"):
        main([*command, "2", "--resume"])
    assert "GPU 0 is out of memory. Use a smaller batch size" in capsys.readouterr().err
    np.testing.assert_array_equal(tectum.load(out).network_.parameters, saved)


def driver(status=0, devices=1):
    def count(pointer):
        pointer._obj.value = devices
        return 0

    return lambda name: SimpleNamespace(cuInit=lambda flags: status, cuDeviceGetCount=count)


def no_driver(name):
    raise OSError(f"{name}: cannot open shared object file")


@pytest.mark.parametrize(
    ("load", "has_cupy", "message"),
    [
        (no_driver, True, r"here. There is no NVIDIA driver: .*GPU.$"),
        (no_driver, False, "no NVIDIA driver.* CuPy or nvmath is not installed: pip install"),
        (driver(), False, "here. CuPy or nvmath is not installed"),
        (driver(status=100), True, "finds no GPU"),
        (driver(status=3), True, "forked"),
        (driver(status=803), True, "CUDA error 803"),
        (driver(devices=1), True, "no GPU 1: they are numbered from 0 to 0"),
    ],
)
def test_one_message_says_what_is_missing(monkeypatch, load, has_cupy, message):
    monkeypatch.setattr(ctypes, "CDLL", load)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: has_cupy)
    with pytest.raises(tectum.BackendError, match=message):
        _requirements.require_gpu(int("no GPU 1" in message))


def test_auto_does_not_take_the_gpu(host_gpu):
    assert tectum.Network(4, ["lstm(8)"]).backend.name != "cupy"


def test_without_a_device_the_command_line_gives_the_reason():
    def run(*arguments):
        command = sys.executable, "-m", "tectum", *arguments
        hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        return subprocess.run(command, env=hidden, capture_output=True, text=True)

    training = run("train", "xor", "--backend", "cupy")
    assert (training.returncode, training.stderr.count("\n")) == (2, 1)
    assert "The cupy backend cannot run here" in training.stderr
    assert "NVIDIA driver" in " ".join(run("plugins").stdout.split())


def parameters_of(function):
    """Cython keeps a signature only in the first line of the docstring, or in a stub."""
    try:
        return set(inspect.signature(function).parameters)
    except ValueError:
        listed = function.__doc__.partition("(")[2].partition(")")[0]
        return {one.split("=")[0].split()[-1] for one in listed.split(",") if one.strip()}


def test_the_stand_ins_offer_nothing_that_the_libraries_lack(host_gpu):
    import cupy
    from nvmath.bindings import cublas

    from tests.host_gpu import cublas as host_cublas

    for ours, theirs, names in [
        (host_gpu, cupy, "empty asarray from_dlpack RawModule"),
        (host_gpu.ndarray, cupy.ndarray, "get"),
        (host_gpu.cuda, cupy.cuda, "Stream"),
        (host_gpu.Stream, cupy.cuda.Stream, "begin_capture end_capture record wait_event"),
        (host_gpu.cuda.runtime, cupy.cuda.runtime, "memsetAsync"),
        (host_cublas, cublas, "create set_math_mode set_stream set_workspace sgemm dgemm"),
    ]:
        for name in names.split():
            assert parameters_of(getattr(ours, name)) <= parameters_of(getattr(theirs, name)), name
    for member in *host_cublas.Math, *host_cublas.Operation:
        assert getattr(cublas, type(member).__name__)[member.name] == member
    assert issubclass(cupy.cuda.memory.OutOfMemoryError, MemoryError)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_compute_sanitizer_finds_nothing(tool):
    if not shutil.which("compute-sanitizer") or _requirements._device_problem(0):
        pytest.skip("needs a GPU and compute-sanitizer")
    checks = "from tests.random_cells import *; [check_random_network(n, 'cupy') for n in range(8)]"
    sanitizer = "compute-sanitizer", "--error-exitcode=1", f"--tool={tool}"
    subprocess.run([*sanitizer, sys.executable, "-c", checks], check=True)

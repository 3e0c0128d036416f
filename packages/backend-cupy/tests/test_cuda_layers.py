"""The kernels of every layer: compiled for real GPUs, and compared with the reference."""

import re

import numpy as np
import pytest

import tectum
from tectum_backend_cupy._codegen import persistent
from tectum_backend_cupy._codegen.prelude import COMPILER_OPTIONS
from tectum_backend_cupy._plan import Plan
from tests.random_cells import check_random_network

SPECS = {
    "bidirectional": "bidirectional(gru(3))",
    "dense": "dense(5)",
    "dropout": "dropout(0.3)",
    "embedding": "embedding(3, 2)",
    "feedback": "feedback(dense(2, tanh), 2)",
    "mixture": "mixture(1)",
    "multicell_lstm": "multicell_lstm(6, 2)",
    "parallel": "parallel(rnn(2), dense(1))",
    "projected_lstm": "projected_lstm(6, 3)",
    "pybrain": "pybrain({'a': ('TanhLayer', 4)}, [], ['a'], ['a'])",
    "rbf": "rbf([0, 0, 0, 0], [1, 1, 1, 1], centres=2)",
    "residual": "residual(dense(4, tanh))",
    "shared": "shared(rnn(4), times=2)",
    "slice": "slice(1, 3)",
    "stack": "stack(rnn(2), dense(1))",
}


def network_of(name, backend):
    is_cell = tectum.layers[name].__module__.startswith("tectum_layers_lstm")
    return tectum.Network(4, [SPECS.get(name, f"{name}(5)" if is_cell else name)], backend=backend)


def source_of(network):
    return Plan(network.program(training=True, wrt=("parameters", "x"))).source


def compile_for(architecture, source):
    """NVRTC's log. CuPy's own call of it needs a driver."""
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    options = *COMPILER_OPTIONS, f"-arch={architecture}", "--ptxas-options=-v"
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernels.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(program)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    return log.decode()


@pytest.mark.parametrize("name", sorted(tectum.layers))
def test_every_kernel_of_a_layer_compiles_for_turing_and_hopper(name):
    source = source_of(network_of(name, "numpy"))
    for architecture in "sm_75", "sm_90":
        compiled = compile_for(architecture, source).count("Compiling entry function")
        assert compiled == source.count("__global__") > 0


def test_the_kernels_of_a_loop_off_the_chip_compile_in_float64():
    network = tectum.Network(4, ["layernorm_lstm(128)"], backend="numpy", dtype="float64")
    assert "Weights<256" not in source_of(network)
    assert "Compiling entry function" in compile_for("sm_75", source_of(network))


@pytest.mark.parametrize("spec", ["lstm(64, peepholes=True)", "lstm(96)", "layernorm_lstm(64)"])
def test_a_persistent_loop_keeps_its_weights_in_registers(spec):
    source = source_of(tectum.Network(64, [spec], backend="numpy"))
    assert source.count("Weights<256") == 2
    in_memory = re.findall(r"(\d+) bytes stack frame", compile_for("sm_90", source))
    assert max(map(int, in_memory)) <= 16  # a thread's weights take 256 bytes or more


def outputs_and_gradients(network):
    rng = np.random.default_rng(0)
    network.parameters += rng.normal(0, 0.3, network.parameters.shape)  # zeros hide mistakes
    shapes = [(3, 2)] * 3 if network.grid_dimensions else [(2,), (6,), (1,)]
    draw = (
        (lambda size: rng.integers(3, size=size)) if network.takes_indices else rng.standard_normal
    )
    x = [draw((*shape, network.inputs)) for shape in shapes]
    side = {name: [rng.random((*shape, 1)) for shape in shapes] for name in network.side_inputs}
    y, pullback = network.vjp(x, wrt=("parameters", "x"), side=side, training=True, seed=3)
    dy = [np.cos(one) for one in y] if isinstance(y, list) else np.cos(y)
    for_parameters, for_x = pullback(dy)
    return np.concatenate([np.ravel(one) for one in (*y, for_parameters, *for_x)])


@pytest.mark.parametrize("name", sorted(tectum.layers))
def test_a_layer_matches_the_reference_in_values_and_gradients(name, gpu):
    ours, theirs = (outputs_and_gradients(network_of(name, which)) for which in (gpu, "numpy"))
    np.testing.assert_allclose(ours, theirs, atol=1e-4 * abs(theirs).max(), equal_nan=False)


@pytest.mark.parametrize("spec", ["lstm(96)", "layernorm_lstm(70)", "gru(130)", "mdlstm(100)"])
def test_a_wide_cell_matches_the_reference(spec, gpu):
    networks = (tectum.Network(4, [spec], backend=which) for which in (gpu, "numpy"))
    ours, theirs = map(outputs_and_gradients, networks)
    np.testing.assert_allclose(ours, theirs, atol=1e-4 * abs(theirs).max(), equal_nan=False)


@pytest.mark.parametrize("seed", range(16))
def test_random_cells_match_the_reference_on_and_off_the_chip(seed, gpu, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(persistent, "WEIGHT_BYTES", -1)
    if seed % 3:
        monkeypatch.setattr("tectum_backend_cupy._memory.CHUNK_NUMBERS", 2000)
    check_random_network(seed, gpu)

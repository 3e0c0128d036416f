"""What cannot fit is refused before it starts, with what it needs and what is free."""

import re
import subprocess
import sys

import numpy as np
import psutil
import pytest

import tectum
from tectum import MemoryLimitError, Network
from tectum._cli.app import main
from tests.samples import write_samples

REFUSAL = r"needs [\d.]+ [MGTPE]iB of memory, and [\d.]+ [MG]iB is free"


@pytest.fixture
def little_memory(monkeypatch):
    memory = psutil.virtual_memory()._replace(available=100 * 2**20)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize(
    ("line", "job"),
    [
        ("reber --layer lstm(2000)", "A network of"),
        ("points.csv --layer dense(1500) --layer dense(1500)", "parameters with Adam"),
        ("points.csv --trainer ga(population=100000)", "A population of 100,000"),
        ("points.csv --trainer ars(directions=50000)", "A population of 100,000"),
        ("points.csv --layer dense(270) --trainer cmaes", "cmaes on 1,893 parameters"),
        ("points.csv --layer dense(99) --trainer fem(centres=100)", "fem on"),
        ("points.csv --model eqprop(energy=hopfield(10000000000))", "A network of"),
        ("points.csv --model eqprop(energy=hopfield(100000),persistent=True)", "the states of"),
        ("points.csv --model latent_multiclass_svm(subclasses=10000)", "A table of costs"),
        ("points.csv --model gaussian_rbm(10000000)", "Training 40,000,000 weights"),
        ("pole --model policy(episodes=10000000)", "episodes at once"),
        ("pole --episodes 1000000000", "Scoring 1,000,000,000 episodes"),
    ],
)
def test_a_command_that_cannot_fit_gets_one_message(tmp_path, monkeypatch, capsys, line, job):
    write_samples(tmp_path)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main(["train", *line.split()])
    assert re.search(f"{job}.* {REFUSAL}", capsys.readouterr().err)


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize(
    ("model", "shape", "labels", "job"),
    [
        ("gaussian_process", (5000, 1), 9, "A Gaussian process on 5,000 rows"),
        ("gaussian_process(search_rows=None)", (2000, 1), 9, "Tuning on 2,000 rows"),
        ("kernel_svm(search_rows=None)", (5000, 1), 2, "A search on 5,000 rows"),
        ("multiclass_svm", (900, 4000), 300, "Training 1,200,300 weights"),
        ("multiclass_svm(trainer=n_slack(block=10000))", (3000, 2), 2, "A quadratic program"),
    ],
)
def test_an_estimator_refuses_data_that_it_cannot_fit(model, shape, labels, job):
    x = np.random.default_rng(0).normal(size=shape)
    with pytest.raises(MemoryLimitError, match=f"{job}.* {REFUSAL}"):
        tectum.models.build(model).fit(x, np.arange(len(x)) % labels)


@pytest.mark.usefixtures("little_memory")
def test_a_network_still_works_after_refusing_a_batch():
    network, x = Network(1, ["lstm(64)", "dense(1)"], backend="cpu"), np.ones((100, 2000, 1))
    expected = network.vjp(x[:1, :5])[0]
    with pytest.raises(MemoryLimitError, match=f"This batch {REFUSAL}"):
        network.vjp(x)
    np.testing.assert_array_equal(network.vjp(x[:1, :5])[0], expected)
    with pytest.raises(MemoryLimitError, match=f"A result {REFUSAL}"):
        Network(1, ["dense(1000)"], backend="cpu")(x)


@pytest.mark.skipif(sys.platform != "linux", reason="others do not enforce ulimit -v")
def test_a_cap_on_address_space_counts():
    script = """if True:
        import psutil, resource, tectum
        cap = psutil.Process().memory_info().vms + 2**29
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        tectum.Network(8, ["lstm(3000)"])
    """
    ending = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert re.search(f"{REFUSAL} under ulimit -v", ending.stderr)


@pytest.mark.parametrize(
    ("inputs", "layers", "complaint"),
    [
        (1, ["tanh"] * 10_001, "at most 10,000 layers"),
        (1, ["shared(shared(tanh, times=9999), times=9999)"], "at most 10,000 layers"),
        (10**9, ["shared(tanh, parts=1000000000)"], "at most 10,000 parts"),
        (1, [f"lstm({10**24})"], "no memory can hold"),
        (1, ["mdlstm(100000000)"], REFUSAL),
    ],
    ids=["stack", "times", "parts", "units", "mdlstm"],
)
def test_a_huge_count_in_a_spec_is_refused(inputs, layers, complaint):
    with pytest.raises(tectum.TectumError, match=complaint):
        Network(inputs, layers)

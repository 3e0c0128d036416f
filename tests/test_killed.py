"""A run that is killed, or whose file cannot be written, loses nothing."""

import errno
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import tectum
from tectum import _fit
from tectum._cli.app import main
from tests.samples import timeless, write_samples

FAMILIES = {
    "gradient": "points.csv --layer dense(3,tanh) --layer dropout(0.2) --trainer adam",
    "cmaes on data": "points.csv --layer dense(3) --trainer cmaes",
    "cmaes on an environment": "double_pole --trainer cmaes --episodes 2",
    "ars on an environment": "Pendulum-v1 --model policy(max_steps=10) --trainer ars --episodes 2",
    "eqprop": "points.csv --model eqprop(energy=hopfield(4),persistent=True)",
    "cutting planes": "points.csv --model multiclass_svm --trainer one_slack",
    "tagger": "words.conll --trainer bcfw",
    "value learner": "maze --trainer q_lambda --episodes 2",
    "nfq": "CartPole-v1 --model policy(max_steps=20) --trainer nfq --episodes 2",
    "reinforce": "Pendulum-v1 --model policy(max_steps=10) --trainer reinforce --episodes 2",
    "forecaster": "series.csv --horizon 4",
    "rbm": "bits.csv --model bernoulli_rbm(4) --trainer contrastive_divergence(persistent=True)",
}


@pytest.mark.skipif(sys.platform != "linux", reason="forks a process that has loaded NumPy")
def test_every_family_resumes_after_kill_9_to_the_bits_of_an_unbroken_run(tmp_path):
    write_samples(tmp_path)
    lines = [f"{line} --epochs 4" for line in FAMILIES.values()]
    ending = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("killing.py"), *lines],
        cwd=tmp_path,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert (ending.returncode, "Error" in ending.stderr) == (0, False), ending.stderr
    for number, family in enumerate(FAMILIES):
        whole, broken = (timeless(tmp_path / f"{number}.{end}") for end in ("whole", "broken"))
        assert tectum.load(tmp_path / f"{number}.broken").run_.epoch == 4, family
        assert list(tmp_path.glob(f".draft-*.{number}.broken")), "no save was cut short"
        np.testing.assert_equal(broken, whole, family)


@pytest.fixture
def train(tmp_path, monkeypatch, capsys):
    """Runs a command, and calls ``events[n]`` when epoch n has ended, before it is saved."""
    write_samples(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_fit, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(_fit, "TRAINING_PER_CHECKPOINT", 0)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))

    def train(line, events):
        class Events:
            @tectum.hookimpl
            def tectum_run_progress(self, run, record):
                events.get(run.epoch, object)()

        with tectum.plugged_in(Events()), pytest.raises(SystemExit) as ending:
            main(["train", "points.csv", *line.split()])
        return ending.value.code, capsys.readouterr().err

    return train


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """While ``tmp_path / "full"`` exists, writing in that folder fails halfway."""
    write = Path.write_bytes

    def write_some(path, data):
        if (path.parent / "full").exists():
            write(path, data[:100])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", write_some)
    return tmp_path / "full"


def rescued(message):
    return re.search(r"The latest model is in (\S+);", message)[1]


def test_a_run_outlasts_a_disk_that_is_full_for_a_while(train, disk):
    status, message = train("--epochs 6 --out m", {2: disk.touch, 5: disk.unlink})
    assert (status, message.count("Cannot write m: No space left")) == (0, 1)
    assert tectum.load("m").run_.epoch == 6


def test_a_disk_that_stays_full_keeps_the_old_file_and_the_model_goes_elsewhere(train, disk):
    status, message = train("--epochs 5 --out m", {3: disk.touch})
    assert (status, tectum.load("m").run_.epoch) == (2, 2)
    assert not list(Path().glob(".draft*"))
    disk.unlink()
    assert train(f"--epochs 7 --out {rescued(message)} --resume", {})[0] == 0
    train("--epochs 7 --out whole", {})
    np.testing.assert_equal(timeless(rescued(message)), timeless("whole"))


def test_ctrl_c_on_a_full_disk_still_keeps_the_latest_epoch(train, disk):
    def interrupt():
        raise KeyboardInterrupt

    status, message = train("--out m", {2: disk.touch, 4: interrupt})
    assert (status, tectum.load(rescued(message)).run_.epoch) == (130, 4)
    assert "m holds the run up to epoch 1" in message


def test_a_model_that_appears_at_out_during_the_run_is_not_replaced(train):
    status, message = train(
        "--epochs 3 --out m", {1: lambda: tectum.Network(1, ["tanh"]).save("m")}
    )
    assert (status, type(tectum.load("m"))) == (2, tectum.Network)
    assert tectum.load(rescued(message)).run_.epoch == 3

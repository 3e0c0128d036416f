import errno
import json
import math
import os
import stat
import time
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import tectum
from tectum import ModelFileError, Network, UnknownNameError, ops
from tectum._files import read_file, sealed

pytestmark = pytest.mark.usefixtures("site")

X = np.random.default_rng(0).normal(size=(2, 4, 3))


@dataclass(frozen=True)
class Cell(tectum.Layer):
    units: int

    def step(self, scope, x):
        h = scope.state("h", self.units)
        return scope.update(h, ops.tanh(scope.dense("w", x, h, units=self.units)))


@dataclass
class Box:
    contents: dict

    def export(self):
        return self.contents

    @classmethod
    def restore(cls, saved):
        return cls(saved)


def install_gain(site, name, equation="2 * x"):
    source = f"""
        import tectum

        class Gain(tectum.Layer):
            def step(self, scope, x):
                return scope.dense("w", {equation}, units=3)
    """
    site.install(name, source, version="1.2", layers={"gain": "Gain"})


def rewrite(path, edit):
    with safetensors.safe_open(path, "numpy") as file:
        tree = json.loads(file.metadata()["tectum"])
    arrays = safetensors.numpy.load(path.read_bytes())
    edit(tree, arrays)
    text = json.dumps(tree)
    path.write_bytes(safetensors.numpy.save(sealed(text, arrays), {"tectum": text}))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


@pytest.fixture
def saved(path):
    network = Network(3, [Cell(5), Cell(2)], seed=1)
    network.save(path)
    return network


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_loaded_network_gives_the_same_bits(path, dtype):
    network = Network(3, [Cell(5), Cell(2)], seed=1, dtype=dtype)
    network.save(path)
    loaded = tectum.load(path, layers=[Cell])
    assert loaded.layers == network.layers
    np.testing.assert_array_equal(loaded(X), network(X), strict=True)


def test_plain_data_and_arrays_come_back_as_they_were(path):
    plain = {"text": "é\n", "big": 2**70, "loss": math.inf, "none": None, "$array": "x"}
    plain["keys"] = {1: [True, 0.1], ("a", (2,)): {}, "1": "text"}
    arrays = {
        "a/b": np.arange(6, dtype="int16").reshape(2, 3).T,
        "scalar": np.array(2.5),
        "empty": np.zeros((0, 3), "float32"),
        "flags": np.array([True, False]),
    }
    tectum.save(Box({"plain": plain, "a": {"b": np.ones(1)}, **arrays}), path, {"by": "me"})
    loaded = tectum.load(path, models=[Box]).contents
    assert (loaded["plain"], loaded["a"]["b"].tolist()) == (plain, [1])
    for name, array in arrays.items():
        np.testing.assert_array_equal(loaded[name], array, strict=True)
        assert loaded[name].flags.writeable
    assert read_file(path).notes == {"by": "me"}


def test_a_class_that_no_registry_has_is_asked_for_by_name(saved, path):
    with pytest.raises(UnknownNameError, match=r"tectum.load\(path, layers=\[Cell\]\)"):
        tectum.load(path)


def test_a_missing_plugin_is_named_by_its_distribution(site, path):
    install_gain(site, "acme-cells")
    Network(3, ["gain"]).save(path)
    site.uninstall("acme-cells")
    origin = read_file(path).components["layers.gain"]
    assert origin == {"distribution": "acme-cells", "version": "1.2"}
    with pytest.raises(UnknownNameError, match="'gain' needs acme-cells"):
        tectum.load(path)


def test_a_file_keeps_to_its_own_distribution_unless_another_is_preferred(site, path, monkeypatch):
    install_gain(site, "zeta")
    Network(3, ["gain"]).save(path)
    install_gain(site, "acme", "x + x")
    assert type(tectum.load(path).layers[0]).__module__ == "zeta"
    monkeypatch.setenv("TECTUM_PREFER", "acme")
    assert type(tectum.load(path).layers[0]).__module__ == "acme"


def test_two_layers_of_one_name_can_share_a_file(site, path):
    install_gain(site, "acme")
    install_gain(site, "zeta", "3 * x")
    network = Network(3, ["gain(provider='acme')", "gain(provider='zeta')"])
    network.save(path)
    np.testing.assert_array_equal(tectum.load(path)(X), network(X))


@pytest.mark.parametrize(
    ("equation", "complaint"),
    [("2.001 * x", "equations of one of gain"), ("x, x", "its layer has been changed")],
)
def test_equations_that_were_edited_since_are_noticed(site, path, equation, complaint):
    install_gain(site, "acme")
    Network(3, ["gain"]).save(path)
    install_gain(site, "acme", equation)
    with pytest.raises(ModelFileError, match=complaint):
        tectum.load(path)


def test_a_file_cut_anywhere_is_refused_by_name(saved, path):
    whole = path.read_bytes()
    for length in [*range(0, len(whole), 37), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(ModelFileError, match=r"model\.safetensors is cut short"):
            tectum.load(path, layers=[Cell])


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"x,y\n1,2\n3,4\n", "no model file"),
        (safetensors.numpy.save({"w": np.ones(1)}), "not one of tectum's"),
    ],
    ids=["table", "safetensors"],
)
def test_a_foreign_file_is_refused(path, content, complaint):
    path.write_bytes(content)
    with pytest.raises(ModelFileError, match=complaint):
        tectum.load(path)


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (lambda tree, arrays: tree.update(format=2), "has format 2.*Upgrade"),
        (lambda tree, arrays: tree.pop("model"), "damaged"),
        (lambda tree, arrays: tree.update(components=[1]), "damaged"),
        (lambda tree, arrays: tree.update(components={"layers.gain": {}}), "damaged"),
        (lambda tree, arrays: tree["contents"].pop("layers"), "damaged"),
        (lambda tree, arrays: tree["contents"].update(parameters=[]), "damaged"),
        (lambda tree, arrays: arrays.pop("contents/probe/output"), "damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(saved, path, edit, complaint):
    rewrite(path, edit)
    with pytest.raises(ModelFileError, match=complaint):
        tectum.load(path, layers=[Cell])


def test_a_plugin_opens_the_files_that_it_knows(saved, path):
    class Opener:
        @tectum.hookimpl
        def tectum_open_model(self, path):
            return path.read_text() if path.suffix == ".xml" else None

    path.with_suffix(".xml").write_text("foreign")
    with tectum.plugged_in(Opener()):
        assert tectum.load(path.with_suffix(".xml")) == "foreign"
        assert isinstance(tectum.load(path, layers=[Cell]), Network)


def test_a_failed_save_keeps_the_old_file_and_leaves_no_other(saved, path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = path.read_bytes()
    with pytest.raises(ModelFileError, match="a set is no array or plain data"):
        tectum.save(Box({"labels": {1}}), path)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ModelFileError, match=r"Cannot write .* No space left"):
        tectum.save(Box({}), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")
def test_saving_again_keeps_a_link_and_the_permissions(saved, path):
    link = path.with_name("latest")
    link.symlink_to(path)
    path.chmod(0o600)
    tectum.save(Box({"new": 1}), link)
    assert link.is_symlink()
    assert read_file(path).contents == {"new": 1}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_flipped_bit_is_refused_wherever_it_is(saved, path):
    whole = path.read_bytes()
    for place in range(0, len(whole), 3):
        path.write_bytes(
            whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :]
        )
        with pytest.raises(ModelFileError, match=r"model\.safetensors"):
            read_file(path)


@dataclass(frozen=True)
class Pick(tectum.Loss):
    def value(self, scope, output, target):
        return ops.sum(output * ops.one_hot(target[:1], output.width))


@pytest.mark.parametrize(("units", "loss"), [(9000, None), (9_000_000, "Pick")])
def test_a_file_that_claims_a_huge_layer_allocates_nothing(saved, path, units, loss):
    rewrite(path, lambda tree, _: tree["contents"].update(layers=[f"Cell({units})"], loss=loss))
    tracemalloc.start()
    try:
        with pytest.raises(ModelFileError, match=r"model\.safetensors.* now has shape \(9000"):
            tectum.load(path, layers=[Cell], losses=[Pick])
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_what_could_not_be_opened_again_is_not_written(saved, path, monkeypatch):
    monkeypatch.setattr("tectum._files._LONGEST_HEADER", 10_000)
    with pytest.raises(ModelFileError, match="Cannot write"):
        tectum.save(Box({"text": "x" * 10_000}), path)
    assert read_file(path).model == "network"


def test_a_long_history_stays_out_of_the_metadata_and_comes_back_whole(path):
    history = [{"epoch": n, "loss": 1 / n, "rare": math.inf} for n in range(1, 5001)]
    del history[7]["rare"]
    run = tectum.Run("sgd", 0, np.ones(1), np.ones(1), history=history, epoch=len(history))
    tectum.save(Box(run.export()), path)
    assert int.from_bytes(path.read_bytes()[:8], "little") < 2000
    restored = tectum.Run.restore(read_file(path).contents).history
    assert json.dumps(restored) == json.dumps(history)


def test_saving_removes_abandoned_drafts_of_that_file_alone(tmp_path):
    names = (
        ".draft-0123abcd.m[1]",
        ".draft-0123abcd.m1",
        ".draft-notes.m[1]",
        ".draft-4567abcd.m[1]",
    )
    for name in names:
        (tmp_path / name).touch()
    for name in names[:-1]:  # the last is still being written
        os.utime(tmp_path / name, (time.time() - 100,) * 2)
    tectum.save(Box({}), tmp_path / "m[1]")
    assert set(os.listdir(tmp_path)) == {"m[1]", *names[1:]}


def test_the_longest_name_that_a_folder_takes_can_be_saved_to(tmp_path):
    tectum.save(Box({"a": 1}), tmp_path / ("m" * 255))
    assert read_file(tmp_path / ("m" * 255)).contents == {"a": 1}


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_a_device_is_never_replaced(path):
    os.mkfifo(path)
    with pytest.raises(ModelFileError, match="folder or a device"):
        tectum.save(Box({}), path)
    assert path.is_fifo()

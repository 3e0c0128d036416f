from dataclasses import replace

import numpy as np
import pytest

import tectum
from tectum import DataError, Dataset, read_data, split_rows


class Reader:
    @tectum.hookimpl
    def tectum_read_data(self, source, options):
        if source.endswith((".toy", "ones")):
            return Dataset(np.zeros((1, 1)), schema={"source": source, **options})
        return None


@pytest.fixture
def sources(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tectum.datasets.add("ones", lambda count=2: Dataset(np.ones((count, 1))))
    with tectum.plugged_in(Reader()):
        yield tmp_path


def test_fields_of_unequal_length_are_refused():
    with pytest.raises(DataError, match="ids has 2 examples, and x has 3"):
        Dataset(np.zeros((3, 1)), ids=["a", "b"])


def test_a_split_keeps_each_sequence_whole_and_with_its_own_fields():
    lengths = np.arange(1, 21)
    data = Dataset(
        [np.full((n, 2), n) for n in lengths],
        [np.full(n, n) for n in lengths],
        "classification",
        per_step=True,
        weights=lengths,
        ids=[f"s{n}" for n in lengths],
    )
    kept, held = data.split(0.2, seed=0)
    assert (len(kept), len(held)) == (16, 4)
    assert sorted(kept.ids + held.ids) == sorted(data.ids)
    for part in kept, held:
        for x, y, n, name in zip(part.x, part.y, part.weights, part.ids, strict=True):
            assert (x.tolist(), y.tolist(), name) == ([[n, n]] * n, [n] * n, f"s{n}")


def test_a_split_holds_out_each_class_in_proportion_and_never_all_of_one():
    rng = np.random.default_rng(0)
    for seed in range(100):
        counts, share = rng.integers(1, 40, size=4), rng.uniform(0.05, 0.9)
        labels = rng.permutation(np.repeat(list("abcd"), counts))
        kept, held = Dataset(np.arange(len(labels)), labels, "classification").split(share, seed)
        assert sorted([*kept.x, *held.x]) == list(range(len(labels)))
        assert set(kept.y) == set("abcd")
        for label, count in zip("abcd", counts, strict=True):
            assert abs((held.y == label).sum() - share * count) < 2


def test_the_seed_alone_decides_a_split():
    first, again, other = (split_rows(50, 0.2, seed)[1].tolist() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("share", [-0.1, 1, 20, float("nan")])
def test_a_share_outside_0_to_1_is_refused(share):
    with pytest.raises(DataError, match="share to hold out"):
        split_rows(10, share, 0)


def test_a_fingerprint_follows_values_and_shapes_but_not_memory_layout():
    x = np.arange(6.0).reshape(3, 2)
    data = Dataset(x, np.array(["a", "b", "a"], object))
    assert replace(data, x=np.asfortranarray(x), ids=[1, 2, 3]).fingerprint() == data.fingerprint()
    variants = [
        data,
        replace(data, x=x + 1e-9),
        replace(data, x=x.reshape(3, 2, 1)),
        replace(data, x=np.split(x.ravel(), [1, 3])),
        replace(data, x=np.split(x.ravel(), [2, 3])),
        replace(data, y=data.y[[1, 0, 2]]),
        replace(data, y=None),
        replace(data, weights=np.ones(3)),
    ]
    assert len({variant.fingerprint() for variant in variants}) == len(variants)


def test_a_name_builds_a_data_set_unless_a_file_has_that_name(sources):
    assert len(read_data("ones(count=5)")) == 5
    (sources / "ones").touch()
    assert read_data("ones").schema == {"source": "ones"}


def test_options_reach_the_reader(sources):
    assert read_data(sources / "a.toy", target="y").schema["target"] == "y"


def test_a_ready_made_data_set_takes_no_target(sources):
    with pytest.raises(DataError, match="no columns to choose from"):
        read_data("ones", target="y")


def test_a_file_that_nobody_reads_is_told_from_a_mistyped_name(sources):
    (sources / "a.odd").touch()
    with pytest.raises(DataError, match=r"No installed plugin can read a\.odd"):
        read_data("a.odd")
    with pytest.raises(DataError, match=r"no file, folder or data set\. Did you mean ones\?"):
        read_data("Once(3)")


def test_a_split_keeps_groups_whole_and_every_class_in_training():
    rng = np.random.default_rng(0)
    for seed in range(50):
        groups, labels = rng.integers(rng.integers(4, 30), size=80), rng.integers(3, size=80)
        data = Dataset(np.arange(80), labels, "classification", groups=groups)
        kept, held = data.split(0.25, seed)
        assert sorted([*kept.x, *held.x]) == list(range(80))
        assert set(kept.groups).isdisjoint(held.groups)
        assert set(kept.y) == set(labels)
        assert abs(len(held) - 20) <= 8


def test_groups_of_one_class_are_held_out_in_proportion():
    groups = np.repeat(np.arange(30), 4)
    labels = np.where(groups < 10, "ill", "well")
    for seed in range(10):
        _, held = split_rows(120, 0.2, seed, labels, groups)
        assert np.unique(labels[held], return_counts=True)[1].tolist() == [8, 16]


def test_a_lone_group_is_never_held_out():
    assert split_rows(5, 0.5, 0, groups=["a"] * 5)[1].size == 0

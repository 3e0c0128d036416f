import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.pipeline import make_pipeline

import tectum
from tectum_classic import EuclideanLSH, MinHash


def points(count):
    rng = np.random.default_rng(0)
    return rng.normal(size=(count, 5)) @ rng.normal(size=(5, 20)) + 1e6


def families(count, width):
    """Sets in families of ten, whose members each lack some of the family's 40 columns."""
    rng = np.random.default_rng(0)
    columns = np.tile(rng.integers(width, size=(count // 10, 40)), (10, 1))
    rows, places = np.nonzero(rng.random(columns.shape) < 0.85)
    return sparse.csr_array((np.ones(len(rows)), (rows, columns[rows, places])), (count, width))


def jaccard(queries, rows):
    ours, theirs = ([set(row) for row in sets.tolil().rows] for sets in (queries, rows))
    return np.array([[1 - len(a & b) / len(a | b) for b in theirs] for a in ours])


def recall_of(index, queries, truth):
    distances, rows = index.kneighbors(queries)
    np.testing.assert_allclose(distances, np.take_along_axis(truth, rows, 1), atol=1e-6)
    assert (np.diff(distances) >= 0).all()
    assert (np.diff(np.sort(rows)) > 0).all()
    return np.mean(distances <= np.sort(truth)[:, [index.n_neighbors - 1]] + 1e-6)


def test_euclidean_hashing_reaches_the_recall_that_is_asked_for(tmp_path):
    queries, rows = np.split(points(6400), [400])
    truth, efforts = cdist(queries, rows), []
    for recall in 0.7, 0.93:
        EuclideanLSH(recall=recall).fit(rows).save(tmp_path / "index")
        index = tectum.load(tmp_path / "index")
        assert recall <= recall_of(index, queries, truth) == pytest.approx(index.recall_, abs=0.04)
        efforts.append(index.candidates_)
    assert efforts[0] < efforts[1] <= len(rows) / 50


@pytest.mark.parametrize("width", [500, 2**30])
@pytest.mark.parametrize("recall", [0.9, 1])
def test_minhash_finds_the_sets_with_the_least_jaccard_distance(tmp_path, width, recall):
    sets = families(2000, width)
    MinHash(3, recall=recall).fit(sets[40:]).save(tmp_path / "index")
    index = tectum.load(tmp_path / "index")
    assert (index.candidates_ is None) == (recall == 1)
    assert recall_of(index, sets[:40], jaccard(sets[:40], sets[40:])) >= recall


def test_two_sets_share_a_minhash_as_often_as_jaccard_says():
    index = MinHash(1, tables=1000).fit([[1] * 100])
    index.hashes_ = index._draw_hashes(np.random.default_rng(0))
    runs = sparse.csr_array([np.arange(100) < 60, np.arange(100) >= 30])
    first, second = index._keys(runs).view(np.uint8)
    assert np.mean(first == second) == pytest.approx(0.3, abs=0.02)


def test_an_index_scans_where_hashing_does_not_help():
    queries, rows = np.split(np.random.default_rng(0).normal(size=(1530, 100)), [30])
    index = EuclideanLSH(tables=8).fit(rows)
    assert index.describe()["search"].startswith("exact")
    assert recall_of(index, queries, cdist(queries, rows)) == 1


def test_within_leaves_far_neighbours_out_of_the_recall():
    sets = families(2000, 3000)
    assert MinHash(15).fit(sets).candidates_ is None
    distances, rows = MinHash(15, within=0.5).fit(sets).kneighbors()
    assert MinHash(15, within=0.5).fit(sets).candidates_ < 50
    assert np.mean(rows[:, :9] % 200 == np.arange(2000)[:, None] % 200) > 0.98
    assert distances[:, 9:].min() > 0.5


@pytest.mark.parametrize("kind", [EuclideanLSH, MinHash])
@pytest.mark.parametrize("count", [20, 1000])
def test_among_equal_or_empty_rows_none_is_its_own_neighbour(kind, count):
    distances, rows = kind(tables=4).fit(np.zeros((count, 3))).kneighbors()
    assert not distances.any()
    assert (rows != np.arange(count)[:, None]).all()
    assert (np.diff(np.sort(rows)) > 0).all()


def test_any_number_of_neighbours_can_be_asked_for_later():
    rows = points(3000)
    index = EuclideanLSH(2, tables=16).fit(rows)
    truth = np.sort(cdist(rows[:9], rows))
    for count in 1, 4, 3000:
        np.testing.assert_allclose(index.kneighbors(rows[:9], count)[0], truth[:, :count], 0.2)
    with pytest.raises(tectum.DataError, match="n_neighbors is 3001"):
        index.kneighbors(rows, 3001)


def test_transform_gives_the_graph_of_standardised_distances():
    rows = np.array([[0, 0], [0, 900], [2, 0], [2, 900]])
    graph = EuclideanLSH(2, scale=True).fit(rows).transform([[0, 225]])
    np.testing.assert_allclose(graph.toarray(), [[0.5, 1.5, 0, 0]])


@pytest.mark.parametrize("kind", [EuclideanLSH, MinHash])
def test_an_index_names_its_columns_as_pipelines_expect(kind):
    rows = families(50, 200).toarray()
    pipeline = make_pipeline(kind()).set_output(transform="default").fit(rows)
    assert len(pipeline.get_feature_names_out()) == pipeline.transform(rows[:3]).shape[1] == 50

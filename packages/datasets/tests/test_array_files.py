import gzip
import io
import struct
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tectum
from tectum import DataError

MNIST = Path(__file__).parents[4] / "shared" / "data" / "mnist"
X = np.arange(24).reshape(4, 3, 2)
Y = np.array([0, 1, 1, 0])


def npz(*unnamed, **arrays):
    file = io.BytesIO()
    np.savez(file, *unnamed, **arrays)
    return file.getvalue()


def idx(array, code=0x08, dtype="u1"):
    header = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
    return header + array.astype(dtype).tobytes()


@pytest.mark.parametrize(
    "contents",
    [npz(x=X, y=Y), npz(X, Y), npz(X=X, labels=Y[:, None] * 1.0)],
    ids=["named", "unnamed", "column"],
)
def test_npz_arrays_are_found_under_their_usual_names(read, contents):
    data = read(contents, "a.npz")
    assert (data.x.tolist(), data.y.tolist()) == (X.tolist(), Y.tolist())
    assert (data.task, data.per_step, data.y.dtype) == ("classification", False, np.int64)


def test_npz_test_arrays_keep_the_task_of_the_training_arrays(read):
    data = read(npz(X_train=X, y_train=X[..., 0] / 4, test_x=X[:1], test_y=[[0, 1, 0]]), "a.npz")
    assert (data.task, data.per_step) == ("regression", True)
    assert (data.test.task, data.test.y.tolist()) == ("regression", [[0, 1, 0]])


def test_npz_rows_are_cut_by_lengths_or_grouped_by_key(read):
    rows = X[:, 0]
    whole = read(npz(x=rows, y=["a", "b"], lengths=[1, 3], weights=[2, 1]), "a.npz")
    assert [x.tolist() for x in whole.x] == [rows[:1].tolist(), rows[1:].tolist()]
    assert (whole.y.tolist(), whole.weights.tolist(), whole.per_step) == (["a", "b"], [2, 1], False)
    by_step = read(npz(x=rows, tag=Y, run=[5, 2, 5, 2]), "a.npz", target="tag", sequence="run")
    assert (by_step.ids.tolist(), by_step.y.tolist()) == ([5, 2], [[0, 1], [1, 0]])
    assert read(npz(x=rows, run=[1, 1, 1, 1]), "a.npz", **by_step.schema).per_step


def test_a_schema_crosses_formats(read):
    table = read("a,b,kind\n1,2,cat\n3,4,dog\n")
    assert read(npz(x=X[:, 0], y=Y), "a.npz", **table.schema).y.tolist() == ["0", "1", "1", "0"]
    assert read(idx(X[:, 0]), "a.idx", **table.schema).y is None
    arrays = read(npz(x=X[:, 0], y=Y), "a.npz")
    assert read("a,b\n1,2\n", **arrays.schema).x.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"x": np.array([[1], [1, 2]], object)}, {}, "pickled"),
        ({"u": X}, {}, "no array 'x'. Arrays: u"),
        ({"x": X, "y": Y}, {"target": "z"}, "no array 'z'"),
        ({"x": X, "y": Y[:3]}, {}, r"shape \(3,\) do not fit"),
        ({"x": np.where(X == 9, np.nan, X)}, {}, r"'x'.*nan at \[1, 1, 1\]"),
        ({"x": X * 1j}, {}, "complex"),
        ({"x": X[:0]}, {}, "no examples"),
        ({"x": X[:, 0], "lengths": [1, 2]}, {}, "add up to the 4 rows"),
        ({"x_train": X, "x_test": X[..., :1]}, {}, "2 inputs, and the test data 1"),
    ],
)
def test_a_faulty_npz_names_the_cause(read, arrays, options, message):
    with pytest.raises(DataError, match=message):
        read(npz(**arrays), "a.npz", **options)


def test_a_header_that_claims_billions_is_refused_by_the_limit(read):
    with pytest.raises(DataError, match="limit is 8 GiB"):
        read(struct.pack(">4I", 2051, 4_000_000_000, 28, 28), "a.idx")
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive, archive.open("x.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**11, 4)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(DataError, match="limit is 8 GiB"):
        read(file.getvalue(), "a.npz")
    with zipfile.ZipFile(file, "w") as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header | {"shape": (10**9,)})
    with pytest.raises(DataError, match="cut short"):
        read(file.getvalue(), "a.npz")


@pytest.mark.parametrize(
    ("code", "dtype"), [(9, "i1"), (11, ">i2"), (12, ">i4"), (13, ">f4"), (14, ">f8")]
)
def test_idx_reads_every_element_type(read, code, dtype):
    data = read(idx(X - 5, code, dtype), "a.idx3-ubyte")
    assert data.x.tolist() == (X - 5).tolist()
    assert data.x.dtype.isnative


def test_an_idx_folder_pairs_images_with_labels(tmp_path):
    for stem, rows in ("train", slice(3)), ("t10k", slice(3, 4)):
        (tmp_path / f"{stem}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(X[rows])))
        (tmp_path / f"{stem}-labels.idx1-ubyte").write_bytes(idx(Y[rows]))
    data = tectum.read_data(tmp_path)
    assert (data.x.tolist(), data.y.tolist()) == (X[:3].tolist(), [0, 1, 1])
    assert (data.test.x.tolist(), data.test.y.tolist()) == (X[3:].tolist(), [0])
    flat = tectum.read_data(tmp_path, images="flat")
    single = tectum.read_data(tmp_path / "t10k-images-idx3-ubyte.gz", **flat.schema)
    assert single.x.tolist() == flat.test.x.tolist() == [[18, 19, 20, 21, 22, 23]]
    with pytest.raises(DataError, match="--target cannot apply"):
        tectum.read_data(tmp_path, target="y")


def test_a_cut_idx_file_is_refused(read):
    with pytest.raises(DataError, match="takes 24 bytes, and 23 follow"):
        read(idx(X)[:-1], "a.idx")


@pytest.mark.skipif(not MNIST.exists(), reason="MNIST is not beside the checkout")
def test_mnist_has_its_published_sizes_and_labels():
    data = tectum.read_data(MNIST)
    assert (data.x.shape, data.test.x.shape) == ((60_000, 28, 28), (10_000, 28, 28))
    assert (data.y[:5].tolist(), data.test.y[:5].tolist()) == ([5, 0, 4, 1, 9], [7, 2, 1, 0, 4])


SOUND = {
    "a.csv": b'Title\na,b,y\n1.5,2,"cat"\n3,4e2,dog\n5,6,cat\n',
    "a.parquet": pd.DataFrame({"a": [1.5, 2], "y": ["p", "q"]}, [3, 1]).to_parquet(),
    "a.npz": npz(x=X, y=Y),
    "a.idx": idx(X),
    "a.idx.gz": gzip.compress(idx(X), mtime=0),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_damaged_file_gives_finite_data_or_a_data_error(read, name):
    rng, refusals = np.random.default_rng(0), 0
    for _ in range(200):
        damaged = bytearray(SOUND[name])
        for place in rng.integers(len(damaged), size=rng.integers(1, 4)):
            damaged[place] = rng.choice([rng.integers(256), *b'\0\n",;.'])
        try:
            assert np.isfinite(read(bytes(damaged), name).x).all()
        except DataError:
            refusals += 1
    assert refusals > 20

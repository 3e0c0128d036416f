"""Hashed neighbour search against brute force, and the RBM and the SVM against scikit-learn's.

Each takes ``limit``, the most rows to use, for a quick trial.
"""

import gzip
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import datasets, neural_network
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NearestNeighbors
from sklearn.svm import SVC

import tectum
from benchmarks.timing import best, race, ratio, table
from tectum_classic import BernoulliRBM, ContrastiveDivergence, EuclideanLSH, KernelSVM, MinHash

DATA = Path(__file__).parents[2] / "shared" / "data"
QUERIES = 1000


def timed(function, *arguments):
    began = time.perf_counter()
    return function(*arguments), time.perf_counter() - began


def mnist(limit):
    data = tectum.read_data(DATA / "mnist", images="flat")
    return data.x[:limit].astype("f4"), data.y[:limit], data.test.x.astype("f4"), data.test.y


def nearest(distances_from, queries, rows, count):
    """The ``count`` least distances of each query, by blocks of queries on all cores."""
    step = max(2**23 // rows, 32)

    def block(start):
        distances = distances_from(queries[start : start + step])
        if count == 1:
            return distances.min(axis=1, keepdims=True)
        distances.partition(count - 1)
        return np.sort(distances[:, :count])

    with ThreadPoolExecutor(tectum.thread_limit()) as pool:
        return np.concatenate(list(pool.map(block, range(0, queries.shape[0], step))))


def euclidean_scans(rows, queries, count):
    """The true distances, and the brute-force contenders."""
    scanner, halves = NearestNeighbors(algorithm="brute").fit(rows), np.vecdot(rows, rows) / 2

    def scores(block):
        products = -block @ rows.T
        products += halves
        return products

    return scanner.kneighbors(queries, count)[0], {
        "brute: scikit-learn": lambda: scanner.kneighbors(queries, count),
        "brute: float32 product": lambda: nearest(scores, queries, len(rows), count),
    }


def as_words(sets):
    return np.packbits(np.pad(sets.toarray() > 0, [(0, 0), (0, -sets.shape[1] % 64)]), 1).view("u8")


def jaccard_scans(rows, queries, count):
    rows, queries = (sparse.csr_array(sets, dtype="f4") for sets in (rows, queries))
    holders, sizes = rows.T.tocsr(), rows.sum(axis=1)

    def from_shared(shared, block):
        shared /= block.sum(axis=1)[:, None] + sizes - shared
        return np.subtract(1, shared, out=shared)

    def scan(product):
        return lambda: nearest(lambda q: from_shared(product(q), q), queries, len(sizes), count)

    def overlaps():
        """An inverted index: sets that share nothing with the query are never touched."""
        shared = queries @ holders
        own = np.repeat(queries.sum(axis=1), np.diff(shared.indptr))
        shared.data /= own + sizes[shared.indices] - shared.data
        return 1 - shared.max(axis=1).toarray()

    scans = {"brute: sparse product": scan(lambda block: (block @ holders).toarray())}
    if count == 1:
        scans["brute: inverted index"] = overlaps
    if rows.nnz > 0.02 * np.prod(rows.shape):
        dense = holders.toarray()
        scans["brute: dense product"] = scan(lambda block: block.toarray() @ dense)
        words = as_words(rows).T.copy()

        def by_bits(block):
            shared = np.zeros((block.shape[0], len(sizes)), "u2")
            for counts, query in zip(shared, as_words(block), strict=True):
                np.bitwise_count(words & query[:, None]).sum(axis=0, out=counts, dtype="u2")
            return shared.astype("f4")

        scans["brute: counting bits"] = scan(by_bits)
    return scans["brute: sparse product"](), scans


def sentences(part):
    text = gzip.decompress((DATA / "conll2000" / f"{part}.txt.gz").read_bytes()).decode()
    blocks = filter(str.strip, text.split("\n\n"))
    return [[line.split()[0] for line in block.splitlines()] for block in blocks]


def searches(limit):
    """A title, an index, its rows and its queries."""
    rng = np.random.default_rng(0)
    images, _, new_images, _ = mnist(limit)
    yield "MNIST", EuclideanLSH(10), images, new_images[:QUERIES]
    size = min(limit or 500_000, 500_000)
    for title, hidden in ("12 factors in 128 columns", 12), ("noise in 128 columns", 128):
        factors = rng.standard_normal((size + QUERIES, hidden), "f4")
        rows = factors @ np.linalg.qr(rng.standard_normal((128, hidden)))[0].T.astype("f4")
        yield title, EuclideanLSH(10), rows[QUERIES:], rows[:QUERIES]
    sets = [sparse.csr_array(pixels > 127) for pixels in (images, new_images[:QUERIES])]
    yield "MNIST's dark pixels", MinHash(10), *sets

    known, new = sentences("train")[:limit], sentences("test")[:QUERIES]
    words = CountVectorizer(analyzer=list, binary=True).fit(known + new)
    yield "CoNLL sentences' words", MinHash(10), words.transform(known), words.transform(new)
    # Documents of three sentences; a query is one of them that has lost a fifth of its words.
    picks = rng.integers(len(known), size=(min(size, 200_000), 3))
    documents = [[word for pick in three for word in known[pick]] for three in picks]
    edited = [[word for word in text if rng.random() > 0.2] for text in documents[:QUERIES]]
    sets = words.transform(documents), words.transform(edited)
    yield "edited CoNLL documents", MinHash(1, within=0.4), *sets


def lsh(limit=None):
    def row(title, index, rows, queries):
        scans_of = jaccard_scans if isinstance(index, MinHash) else euclidean_scans
        truth, scans = scans_of(rows, queries, index.n_neighbors)
        _, seconds = timed(index.fit, rows)
        recall = np.mean(index.kneighbors(queries)[0] <= truth[:, -1:] * (1 + 1e-5) + 1e-6)
        times = race({"ours": lambda: index.kneighbors(queries), **scans}, rounds=3)
        ours, theirs = times["ours"], best(times, "brute")
        return [
            title,
            f"{rows.shape[0]:,}",
            index.n_neighbors,
            index.candidates_ or "all",
            f"{seconds:.1f}",
            f"{recall:.3f}",
            f"{1e6 * ours / queries.shape[0]:.0f}",
            f"{1e6 * theirs / queries.shape[0]:.0f}, {min(scans, key=times.get)[7:]}",
            ratio(theirs / ours, 2 if index.candidates_ else None),
        ]

    header = ["data", "rows", "k", "candidates", "fit, s", "recall", "µs a query"]
    header += ["best brute force, µs", "speed"]
    table("Neighbour search", header, (row(*search) for search in searches(limit)))


def rbm(limit=20_000):
    """The same algorithm on both sides: persistent chains, one step, no momentum, float32."""
    images, _, new_images, _ = mnist(limit)
    bits, new_bits = ((pixels > 127).astype("f4") for pixels in (images, new_images))

    def row(hidden, batch):
        trainer = ContrastiveDivergence(0.02, 0, 0, batch, persistent=True)
        ours = BernoulliRBM(hidden, trainer=trainer, epochs=3)
        theirs = neural_network.BernoulliRBM(
            hidden, learning_rate=0.02, batch_size=batch, n_iter=3, random_state=0
        )
        times = race({"ours": lambda: ours.fit(bits), "theirs": lambda: theirs.fit(bits)}, 3)
        scores = [ours.score(new_bits)]
        # Both are scored by our annealing, so their weights are put into our model.
        for name in "components_", "intercept_hidden_", "intercept_visible_":
            getattr(ours, name)[:] = getattr(theirs, name)
        scores.append(ours.score(new_bits))
        seconds = [f"{seconds:.2f}" for seconds in times.values()]
        speed = ratio(times["theirs"] / times["ours"])
        return [hidden, batch, *seconds, speed, *(f"{score:.1f}" for score in scores)]

    header = ["hidden", "batch", "tectum, s", "scikit-learn, s", "speed"]
    header += ["test log-likelihood", "scikit-learn's"]
    rows = (row(*size) for size in [(64, 32), (256, 10), (256, 100)])
    table(f"Three epochs of an RBM on {len(bits):,} MNIST images", header, rows)


def kernel_svm(limit=1000):
    """The same grid and number of folds, on one core, and then probabilities."""
    images, labels, new_images, new_labels = mnist(limit)
    digits, digit_labels = datasets.load_digits(return_X_y=True)
    tables = {
        "digits": (digits[:limit], digit_labels[:limit], digits[1000:], digit_labels[1000:]),
        "MNIST": (images, labels, new_images[:2000], new_labels[:2000]),
    }

    def row(title, x, y, new_x, new_y):
        ours, seconds = timed(KernelSVM(scale=False).fit, x, y)
        grid = {"C": 2 ** ours.search_["log2_c"], "gamma": 2 ** ours.search_["log2_gamma"]}

        def peer():
            found = GridSearchCV(SVC(), grid, refit=False).fit(x, y).best_params_
            return CalibratedClassifierCV(SVC(**found), ensemble=False).fit(x, y)

        theirs, their_seconds = timed(peer)
        scores = [
            f"{model.score(new_x, new_y):.3f}, {log_loss(new_y, model.predict_proba(new_x)):.3f}"
            for model in (ours, theirs)
        ]
        speed = ratio(their_seconds / seconds, 2)
        return [title, len(x), f"{seconds:.1f}", f"{their_seconds:.1f}", speed, *scores]

    header = ["data", "rows", "tectum, s", "scikit-learn, s", "speed"]
    header += ["test accuracy, log loss", "scikit-learn's"]
    table("An SVM's search over 63 settings", header, (row(k, *v) for k, v in tables.items()))

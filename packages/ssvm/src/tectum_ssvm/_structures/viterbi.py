"""Decoders for chains.

``unary`` is ``(tokens, labels)`` and ``transitions`` is ``(labels, labels)``, from x to. A path
scores the sum of its entries in both, and minus infinity forbids one.
"""

import numpy as np

from tectum import Array
from tectum_ssvm._jit import kernel, leaf


@leaf
def max_plus(scores: Array, table: Array, out: Array) -> None:
    """``out[j] = max_i scores[i] + table[i, j]``."""
    last = len(scores) - 1
    for j in range(len(out)):
        out[j] = -np.inf
    # The inner loop is short, so four rows at a time save most of what it costs to enter it.
    for a in range(0, last + 1, 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        score_a, score_b, score_c, score_d = scores[a], scores[b], scores[c], scores[d]
        for j in range(len(out)):
            first = _larger(score_a + table[a, j], score_b + table[b, j])
            second = _larger(score_c + table[c, j], score_d + table[d, j])
            out[j] = _larger(out[j], _larger(first, second))


@kernel
def _larger(a: float, b: float) -> float:
    return a if a > b else b  # one vector instruction, which max() is not


@kernel
def _forward(unary: Array, transitions: Array) -> Array:
    """The best score of the paths up to each token that end in each label."""
    best = np.empty(unary.shape)
    for t in range(len(unary)):
        if t:
            max_plus(best[t - 1], transitions, best[t])
        for label in range(unary.shape[1]):
            best[t, label] = unary[t, label] + (best[t, label] if t else 0.0)
    return best


@leaf
def _predecessor(scores: Array, transitions: Array, label: int) -> int:
    """Finding it again on the way back is cheaper than storing pointers for every label."""
    best, choice = -np.inf, 0
    for previous in range(len(scores)):
        score = scores[previous] + transitions[previous, label]
        if score > best:
            best, choice = score, previous
    return choice


@kernel
def viterbi(unary: Array, transitions: Array) -> Array:
    """The best path.

    >>> viterbi(np.array([[2.0, 0.0], [0.0, 1.0]]), np.array([[0.0, -3.0], [0.0, 0.0]]))
    array([0, 0], dtype=int32)
    """
    best, path = _forward(unary, transitions), np.empty(len(unary), np.int32)
    if len(path):
        path[-1] = best[-1].argmax()
    for t in range(len(path) - 1, 0, -1):
        path[t - 1] = _predecessor(best[t - 1], transitions, path[t])
    return path


@kernel
def max_marginals(unary: Array, transitions: Array) -> Array:
    """For each token and label, the best score among the paths that give it that label."""
    marginals, backwards = _forward(unary, transitions), transitions.T.copy()
    rest = np.zeros(unary.shape[1])
    for t in range(len(unary) - 1, 0, -1):
        max_plus(rest + unary[t], backwards, rest)
        marginals[t - 1] += rest
    return marginals


@kernel
def k_best(unary: Array, transitions: Array, k: int) -> tuple[Array, Array]:
    """The ``k`` best paths and their scores, best first, or all allowed ones if there are fewer."""
    length, labels = unary.shape
    if length == 0:
        return np.empty((1, 0), np.int32), np.zeros(1)
    scores = np.full((labels, k), -np.inf)
    scores[:, 0] = unary[0]
    origins = np.empty((length, labels, k), np.int64)
    for t in range(1, length):
        earlier = scores.copy()
        for label in range(labels):
            _merge(earlier, transitions[:, label].copy(), scores[label], origins[t, label])
            scores[label] += unary[t, label]
    totals, ends = np.empty(k), np.empty(k, np.int64)
    _merge(scores, np.zeros(labels), totals, ends)
    found = int((totals > -np.inf).sum())
    paths = np.empty((found, length), np.int32)
    for n in range(found):
        place = ends[n]
        for t in range(length - 1, -1, -1):
            paths[n, t] = place // k
            place = origins[t, place // k, place % k]
    return paths, totals[:found]


@kernel
def _merge(lists: Array, bonuses: Array, best: Array, origins: Array) -> None:
    """The largest entries of sorted ``lists``, each with its bonus, and their flat places."""
    k = lists.shape[1]
    taken, heads = np.zeros(len(lists), np.int64), lists[:, 0] + bonuses
    for rank in range(k):
        row = heads.argmax()
        best[rank], origins[rank] = heads[row], row * k + taken[row]
        taken[row] += 1
        heads[row] = lists[row, taken[row]] + bonuses[row] if taken[row] < k else -np.inf


@kernel
def slack_rescaled_viterbi(
    unary: Array, transitions: Array, costs: Array, truth: Array, margin: float
) -> Array:
    """The path that maximises ``cost * (margin + score - the truth's score)``.

    ``costs[true, guess]`` are whole numbers. The product does not split over tokens, so the cost
    so far joins the state, which makes time and memory quadratic in the length.
    """
    length, labels = unary.shape
    if length == 0:
        return truth.copy()
    best = np.full((length, length * costs.max() + 1, labels), -np.inf)
    reached, most, target = np.zeros(labels), 0, 0.0
    for t in range(length):
        for spent in range(most + 1):
            if t:
                max_plus(best[t - 1, spent], transitions, reached)
            for label in range(labels):
                best[t, spent + costs[truth[t], label], label] = reached[label] + unary[t, label]
        most += costs[truth[t]].max()
        target += unary[t, truth[t]] + (transitions[truth[t - 1], truth[t]] if t else 0.0)
    worst, spent = 0.0, 0
    for cost in range(1, most + 1):
        violation = cost * (margin + best[-1, cost].max() - target)
        if violation > worst:
            worst, spent = violation, cost
    path = truth.copy()
    if spent:
        path[-1] = best[-1, spent].argmax()
        for t in range(length - 1, 0, -1):
            spent -= costs[truth[t], path[t]]
            path[t - 1] = _predecessor(best[t - 1, spent], transitions, path[t])
    return path

"""The oracle of a first-order chain, whose code is the path itself.

The weights are one matrix with a column for each label. Its rows are the transitions from each
label, the start scores, the end scores, and then the table of intercepts and features.
"""

from typing import Any, NamedTuple

import numpy as np

from tectum import Array, DataError, SpecError
from tectum_ssvm._jit import kernel
from tectum_ssvm._oracle import Oracle
from tectum_ssvm._structures.rows import Rows, row_scores, write_row
from tectum_ssvm._structures.viterbi import slack_rescaled_viterbi, viterbi

MOST_SLACK_STATES = 2**26
"""Of tokens x total cost x labels, for one sequence. At 8 bytes each, that is half a gigabyte."""


class Chain(NamedTuple):
    """What follows the four fields of ``Rows`` in the oracle's data."""

    offsets: Array
    truth: Array
    costs: Array
    rules: Array
    """0 or minus infinity, like the weights' transition, start and end rows."""
    slack: bool


@kernel
def potentials(data: Any, example: int, weights: Array) -> tuple[Array, Array]:
    """A sequence's unary scores, with those for its start and end, and the transitions."""
    rows, chain = Rows(*data[:4]), Chain(*data[4:])
    labels = len(chain.costs)
    matrix = weights.reshape(-1, labels)
    start, stop = chain.offsets[example], chain.offsets[example + 1]
    unary = row_scores(rows, start, stop, matrix[labels + 2 :])
    for token, row in (0, labels), (-1, labels + 1):
        for label in range(labels if stop > start else 0):
            unary[token, label] += chain.rules[row, label] + rows.intercept * matrix[row, label]
    transitions, rules = np.empty(labels * labels), chain.rules.ravel()
    for place in range(len(transitions)):
        transitions[place] = weights[place] + rules[place]
    return unary, transitions.reshape(labels, labels)


@kernel
def _search(
    data: Any, example: int, weights: Array, margin: float, code: Array
) -> tuple[int, float]:
    chain = Chain(*data[4:])
    truth, costs = chain.truth[chain.offsets[example] : chain.offsets[example + 1]], chain.costs
    unary, transitions = potentials(data, example, weights)
    if chain.slack and margin:
        path = slack_rescaled_viterbi(unary, transitions, costs.astype(np.int64), truth, margin)
    else:
        for t in range(len(truth) if margin else 0):
            true = truth[t]
            for label in range(len(costs)):
                unary[t, label] += margin * costs[true, label]
        path = viterbi(unary, transitions)
    loss = 0.0
    for t in range(len(path)):
        code[t] = path[t]
        loss += costs[truth[t], path[t]]
    return len(path), loss


@kernel
def _difference(data: Any, example: int, path: Array, indices: Array, values: Array) -> int:
    rows, chain = Rows(*data[:4]), Chain(*data[4:])
    start, labels = chain.offsets[example], len(chain.costs)
    truth, used = chain.truth[start : chain.offsets[example + 1]], 0
    table, out = (labels + 2) * labels, (indices, values)
    for t in range(len(truth)):
        true, guess = truth[t], path[t]
        if t and (true != guess or truth[t - 1] != path[t - 1]):
            indices[used], values[used] = truth[t - 1] * labels + true, 1.0
            indices[used + 1], values[used + 1] = path[t - 1] * labels + guess, -1.0
            used += 2
        if true == guess:
            continue
        used = write_row(rows, start + t, table + true, labels, 1.0, out, used)
        used = write_row(rows, start + t, table + guess, labels, -1.0, out, used)
        for row, applies in (labels, t == 0), (labels + 1, t == len(truth) - 1):
            if applies and rows.intercept:
                indices[used], values[used] = row * labels + true, 1.0
                indices[used + 1], values[used + 1] = row * labels + guess, -1.0
                used += 2
    return used


@kernel
def _leads(data: Any, example: int, weights: Array, codes: Array, spans: Array, out: Array) -> None:
    """Cached paths make much the same few mistakes, so each is scored only when first met."""
    rows, chain = Rows(*data[:4]), Chain(*data[4:])
    starts, features, values, intercept = rows
    start, labels = chain.offsets[example], len(chain.costs)
    truth, matrix = chain.truth[start : chain.offsets[example + 1]], weights.reshape(-1, labels)
    table, last = matrix[labels + 3 :], len(truth) - 1
    known = np.full((len(truth), labels), np.nan)
    for j in range(len(spans)):
        path, lead = spans[j, 0], 0.0
        for t in range(len(truth)):
            true, guess = truth[t], codes[path + t]
            if t:
                lead += matrix[truth[t - 1], true] - matrix[codes[path + t - 1], guess]
            if true == guess:
                continue
            if np.isnan(known[t, guess]):
                unary = 0.0
                for p in range(np.uint64(starts[start + t]), np.uint64(starts[start + t + 1])):
                    feature = np.uint32(features[p])
                    ahead = table[feature, np.uint32(true)] - table[feature, np.uint32(guess)]
                    unary += values[p] * ahead
                for row, applies in (labels, t == 0), (labels + 1, t == last), (labels + 2, t >= 0):
                    if applies and intercept:
                        unary += matrix[row, true] - matrix[row, guess]
                known[t, guess] = unary
            lead += known[t, guess]
        out[j] = lead


def chain_oracle(rows: Rows, chain: Chain, size: int) -> Oracle:
    longest = int(np.diff(chain.offsets).max(initial=0))
    if chain.slack and (chain.costs % 1).any():
        raise SpecError("Slack rescaling on a chain needs costs that are whole numbers.")
    if chain.slack and longest**2 * chain.costs.max() * len(chain.costs) > MOST_SLACK_STATES:
        raise DataError(
            f"A sequence of {longest} tokens is too long for slack rescaling, where length² x "
            f"labels x largest cost may be {MOST_SLACK_STATES:,}. Split it, or rescale the margin."
        )
    return Oracle(
        search=_search,
        difference=_difference,
        leads=_leads,
        data=(*rows, *chain),
        examples=len(chain.offsets) - 1,
        size=size,
        longest_code=longest,
        longest_difference=2 * (rows.most_entries(chain.offsets) + longest + 2),
        slack=chain.slack,
    )

"""Between spans and tags. Each type has its own row of tags, so types may overlap."""

import numpy as np

from ade_core.metrics import Array

OUTSIDE, BEGIN, INSIDE, END, SINGLE = TAGS = range(5)
UNTAUGHT = -100  # torch's cross-entropy passes over it


def encode(runs: list[tuple[int, int]], tokens: int, *, complete: bool) -> Array:
    """Tags for runs of tokens. Of runs that overlap, the longest is kept.

    Unless the runs are `complete`, the other tokens teach nothing.
    """
    tags = np.full(tokens, OUTSIDE if complete else UNTAUGHT)
    for first, stop in sorted(runs, key=lambda run: run[0] - run[1]):
        if first < stop and (tags[first:stop] <= OUTSIDE).all():
            middle = [INSIDE] * (stop - first - 2)
            tags[first:stop] = [BEGIN, *middle, END] if stop - first > 1 else SINGLE
    return tags


def decode(log_probabilities: Array) -> list[tuple[int, int, float]]:
    """The runs of the likeliest well-formed row of tags, each with its least certain tag's chance.

    This is Viterbi's algorithm with two states: between runs, and within one.
    """
    closed, within, opened = 0.0, -np.inf, 0
    firsts: list[int | None] = []  # where the run that ends at each token began
    gains = log_probabilities[:, BEGIN:] - log_probabilities[:, :BEGIN]
    for token, (begin, inside, end, single) in enumerate(gains.tolist()):
        best, first = closed, None
        if closed + single > best:
            best, first = closed + single, token
        if within + end > best:
            best, first = within + end, opened
        if closed + begin > within + inside:
            within, opened = closed + begin, token
        else:
            within += inside
        closed = best
        firsts.append(first)
    runs, stop = [], len(firsts)
    while stop:
        if (first := firsts[stop - 1]) is None:
            stop -= 1
            continue
        tags = encode([(0, stop - first)], stop - first, complete=True)
        runs.append((first, stop, float(np.exp(log_probabilities[range(first, stop), tags].min()))))
        stop = first
    return runs[::-1]

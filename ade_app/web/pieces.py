"""Cutting a text where its marks begin and end, so that overlapping ones can be shown."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ade_core.spans import TYPES, Span


@dataclass(frozen=True)
class Piece:
    text: str
    labels: list[str]
    ending: list[Span]
    reason: bool  # within a sentence that drove the score


def pieces(text: str, spans: Sequence[Span], reasons: Sequence[tuple[int, int]]) -> Iterator[Piece]:
    changes: dict[int, Counter[str]] = defaultdict(Counter)
    ending = defaultdict(list)
    for span in spans:
        ending[span.end].append(span)
    for start, end, label in (
        *((s.start, s.end, s.label) for s in spans),
        *((*r, "") for r in reasons),
    ):
        changes[start][label] += 1
        changes[end][label] -= 1
    depth: Counter[str] = Counter()
    for start, end in pairwise(sorted({0, len(text), *changes})):
        depth.update(changes[start])
        labels = [label for label in TYPES if depth[label]]
        yield Piece(text[start:end], labels, ending[end], depth[""] > 0)

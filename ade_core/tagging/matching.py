"""The arithmetic of measuring spans against marked ones."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

from ade_core.settings import Checked
from ade_core.spans import Span
from ade_core.tagging.notes import Note

ERRORS = ("too short", "too long", "split in two", "spurious", "missed")
type Error = tuple[str, Span | None, list[Span]]  # its class, the marked span, and the model's


class Matches(Checked):
    """Each span is paired with one other at most, as in SemEval-2013 task 9."""

    marked: int = 0
    found: int = 0
    same: int = 0
    same_edges: int = 0  # but another type
    same_type: int = 0  # but other edges
    touching: int = 0  # with another type and other edges

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: count + getattr(other, name) for name, count in self})

    @property
    def precision(self) -> float:
        return self.same / (self.found or 1)

    @property
    def recall(self) -> float:
        return self.same / (self.marked or 1)

    @property
    def f1(self) -> dict[str, float]:
        exact = self.same + self.same_edges
        credit = {
            "strict": self.same,
            "exact": exact,
            "partial": exact + (self.same_type + self.touching) / 2,
            "type": self.same + self.same_type,
        }
        return {name: 2 * c / (self.marked + self.found or 1) for name, c in credit.items()}


def _edges(span: Span) -> tuple[int, int]:
    return span.start, span.end


def judged(note: Note, found: Sequence[Span]) -> list[Span]:
    """Of a type that the note does not mark throughout, only spans at its marks can be judged."""
    return [
        span
        for span in found
        if span.label in note.labelled
        or any(span.label == mark.label and span.overlaps(mark) for mark in note.spans)
    ]


def match(marked: Sequence[Span], found: Sequence[Span]) -> Matches:
    names = "same", "same_edges", "same_type", "touching"
    pairs = sorted(
        (2 * (_edges(mark) != _edges(span)) + (mark.label != span.label), i, j)
        for i, mark in enumerate(marked)
        for j, span in enumerate(found)
        if mark.overlaps(span)
    )
    counts: Counter[str] = Counter()
    free_marks, free_spans = set(range(len(marked))), set(range(len(found)))
    for kind, i, j in pairs:
        if i in free_marks and j in free_spans:
            counts[names[kind]] += 1
            free_marks.remove(i)
            free_spans.remove(j)
    return Matches(marked=len(marked), found=len(found), **counts)


def errors(marked: Sequence[Span], found: Sequence[Span]) -> Iterator[Error]:
    right = {(_edges(s), s.label) for s in marked} & {(_edges(s), s.label) for s in found}
    marks, spans = ([s for s in x if (_edges(s), s.label) not in right] for x in (marked, found))
    unexplained = dict.fromkeys(spans)
    for mark in marks:
        near = [span for span in spans if span.label == mark.label and span.overlaps(mark)]
        for span in near:
            unexplained.pop(span, None)
        if len(near) == 1:
            shorter = near[0].end - near[0].start < mark.end - mark.start
            yield "too short" if shorter else "too long", mark, near
        else:
            yield "split in two" if near else "missed", mark, near
    yield from (("spurious", None, [span]) for span in unexplained)


def lab_score(marked: Mapping[str, Sequence[Span]], found: Mapping[str, Sequence[Span]]) -> Matches:
    """MultiCardioNER's count, by note: all fields must agree.

    Of predictions for one place only the first counts, and none does in a note with no mark.
    """

    def rows(spans: Mapping[str, Sequence[Span]]) -> set[tuple[object, ...]]:
        words: dict[tuple[object, ...], str] = {}
        for name in spans:
            for span in spans[name] if marked.get(name) else ():
                words.setdefault((name, span.label, *_edges(span)), " ".join(span.text.split()))
        return set(words.items())

    gold, given = rows(marked), rows(found)
    return Matches(marked=len(gold), found=len(given), same=len(gold & given))

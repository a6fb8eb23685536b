"""How well a tagger does on marked notes, and what those notes are like."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ade_core.language import language_name
from ade_core.report import markdown_table
from ade_core.settings import Checked, LanguageCode
from ade_core.spans import TYPES, Span
from ade_core.tagging.matching import ERRORS, Error, Matches, errors, judged, lab_score, match
from ade_core.tagging.notes import Note

COLUMNS = (
    *("Notes", "Language", "Type", "Marked", "Precision", "Recall"),
    *("Strict F1", "Exact F1", "Partial F1", "Type F1"),
)
LENGTH_EDGES = (0, 25, 50, 100, 200, 400, 800, 1600)  # words
_PLACES, _EXAMPLES = 10, 3


class Part(Checked):
    source: str
    language: LanguageCode
    label: str
    matches: Matches


class SpanEvaluation(Checked):
    """Counts only, so a bundle may keep it."""

    parts: list[Part]
    overall: Matches
    lab: Matches
    errors: dict[str, int]

    @property
    def rows(self) -> list[list[object]]:
        named = [((p.source, language_name(p.language), p.label), p.matches) for p in self.parts]
        return [
            [*names, m.marked, *(f"{x:.3f}" for x in (m.precision, m.recall, *m.f1.values()))]
            for names, m in (*named, (("All", "", ""), self.overall))
        ]

    @property
    def findings(self) -> list[str]:
        counts = ", ".join(f"{name} {count:,}" for name, count in self.errors.items())
        return [lab_line(self.lab), f"Errors: {counts}."]

    def __str__(self) -> str:
        lines = "\n".join(f"- {line}" for line in self.findings)
        return f"{markdown_table(COLUMNS, self.rows)}\n\n{lines}"


def lab_line(lab: Matches) -> str:
    return (
        f"MultiCardioNER score: precision {lab.precision:.4f}, recall {lab.recall:.4f}, "
        f"F1 {lab.f1['strict']:.4f}."
    )


def note_errors(
    notes: Sequence[Note], found: Sequence[Sequence[Span]]
) -> Iterator[tuple[Note, Error]]:
    for note, spans in zip(notes, found, strict=True):
        yield from ((note, error) for error in errors(note.spans, judged(note, spans)))


def error_examples(
    notes: Sequence[Note], found: Sequence[Sequence[Span]]
) -> list[tuple[Note, Error]]:
    """The first few of each class."""
    every = list(note_errors(notes, found))
    return [e for name in ERRORS for e in [e for e in every if e[1][0] == name][:_EXAMPLES]]


def evaluate_spans(notes: Sequence[Note], found: Sequence[Sequence[Span]]) -> SpanEvaluation:
    """The notes' languages must be codes."""
    kept = [judged(note, spans) for note, spans in zip(notes, found, strict=True)]
    parts: dict[tuple[str, str, str], Matches] = defaultdict(Matches)
    for note, spans in zip(notes, kept, strict=True):
        for label in {span.label for span in (*note.spans, *spans)}:
            own = ([span for span in side if span.label == label] for side in (note.spans, spans))
            parts[note.source, note.language, label] += match(*own)
    counts = Counter(error[0] for _, error in note_errors(notes, kept))
    return SpanEvaluation(
        parts=[
            Part(source=source, language=language, label=label, matches=matches)
            for (source, language, label), matches in sorted(parts.items())
        ],
        overall=sum(map(match, (note.spans for note in notes), kept, strict=True), Matches()),
        lab=lab_score(
            {str(row): note.spans for row, note in enumerate(notes)},
            {str(row): spans for row, spans in enumerate(kept)},
        ),
        errors={name: counts[name] for name in ERRORS},
    )


class Profile(Checked):
    places: dict[str, list[int]]  # by type: the spans in each tenth of their note
    lengths: dict[str, list[int]]  # by split: the notes from each of LENGTH_EDGES up
    overlap: dict[str, dict[str, float]]  # the share of one split's entities that another has too


def profile(notes: Sequence[Note]) -> Profile:
    places = {label: [0] * _PLACES for label in TYPES}
    lengths: dict[str, list[int]] = defaultdict(lambda: [0] * len(LENGTH_EDGES))
    entities = defaultdict(set)
    for note in notes:
        split = note.split if note.split in ("dev", "test") else "train"
        lengths[split][np.searchsorted(LENGTH_EDGES, len(note.text.split()), "right") - 1] += 1
        for span in note.spans:
            places[span.label][_PLACES * span.start // len(note.text)] += 1
            entities[split].add((span.label, span.text.casefold()))
    return Profile(
        places={label: counts for label, counts in places.items() if any(counts)},
        lengths=lengths,
        overlap={
            split: {other: len(own & theirs) / len(own) for other, theirs in entities.items()}
            for split, own in entities.items()
        },
    )

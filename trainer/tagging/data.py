"""From notes to the parts of a tagger's training."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ade_core.errors import UserError
from ade_core.posts import why_unreadable, with_language
from ade_core.tagging.bundle import NoteSource
from ade_core.tagging.notes import Note, in_order
from trainer.recipe import TaggerRecipe
from trainer.splits import divide, ties

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NoteData:
    target: list[Note]
    dev: list[Note]
    general: list[Note] = field(default_factory=list)
    by_lexicon: list[Note] = field(default_factory=list)
    unlabelled: list[Note] = field(default_factory=list)
    test: list[Note] = field(default_factory=list)  # only counted, for the data plots

    @property
    def marked(self) -> list[Note]:
        return [*self.by_lexicon, *self.general, *self.target]

    @property
    def sources(self) -> list[NoteSource]:
        notes = list(dict.fromkeys(self.marked))
        counts = Counter((note.source, note.language) for note in notes)
        spans = Counter((note.source, note.language) for note in notes for _ in note.spans)
        return [
            NoteSource(source=source, language=language, notes=count, spans=spans[source, language])
            for (source, language), count in sorted(counts.items())
        ]

    def only(self, language: str) -> NoteData:
        parts = vars(self).items()
        return NoteData(**{k: [n for n in notes if n.language == language] for k, notes in parts})


def merged(notes: Sequence[Note]) -> list[Note]:
    """Corpora that mark different types in the same text become one note, read once."""
    by_text: dict[tuple[str, str], Note] = {}
    for note in notes:
        first = by_text.setdefault((note.text, note.split), note)
        added = {span for span in note.spans if span.label not in first.labelled}
        by_text[note.text, note.split] = replace(
            first,
            spans=tuple(sorted({*first.spans, *added})),
            labelled=in_order(first.labelled + note.labelled),
        )
    return list(by_text.values())


def readable(notes: Sequence[Note]) -> list[Note]:
    """The notes that can be read, each with its language as a code."""
    return [
        replace(note, language=with_language(note.post).language)
        for note in notes
        if not why_unreadable(note.text)
    ]


def _apart(notes: Sequence[Note], others: Sequence[Note]) -> list[Note]:
    taken = {tie for note in others for tie in ties(note.post)}
    return [note for note in notes if taken.isdisjoint(ties(note.post))]


def arrange(
    notes: Sequence[Note],
    recipe: TaggerRecipe,
    *,
    dev: Sequence[Note] = (),
    general: Sequence[Note] = (),
    by_lexicon: Sequence[Note] = (),
    unlabelled: Sequence[Note] = (),
) -> NoteData:
    """Notes whose `split` is `test` are never trained or tuned on, nor is anything tied to them."""

    def marked(given: Sequence[Note]) -> list[Note]:
        return readable(merged([note for note in given if note.spans or note.labelled]))

    def part(given: Sequence[Note], split: str) -> list[Note]:
        return [n for n in given if (n.split if n.split in ("dev", "test") else "train") == split]

    test = part([*notes, *dev, *general, *unlabelled], "test")
    notes, dev, general = marked(notes), marked(dev), marked(general)
    target = part(notes, "train")
    if not any(note.spans for note in target):
        raise UserError("The training notes have no spans; add a 'spans' list to each.")
    dev = part(dev, "dev") or part(dev, "train") or part(notes, "dev")
    if not dev:
        share = recipe.data.dev_share
        parts = divide([note.post for note in target], (1 - share, share), recipe.seed)
        dev = [note for note, place in zip(target, parts, strict=True) if place]
        log.warning("No dev notes were given, so %d were split off.", len(dev))
    dev = [replace(note, split="dev") for note in _apart(dev, test)]
    if not any(note.spans for note in dev):
        raise UserError("The dev notes have no spans; add notes, or give others with --dev.")
    held = [*dev, *test]
    return NoteData(
        target=_apart(target, held),
        dev=dev,
        general=_apart(part(general, "train"), held),
        by_lexicon=_apart(readable(by_lexicon), held),
        unlabelled=_apart(readable(unlabelled), held),
        test=merged([note for note in test if note.text]),
    )

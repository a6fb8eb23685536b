"""Spans, and the repair of those that a model draws."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

TYPES = ("DRUG", "DISEASE", "EFFECT")
# Scripts that put no space between words, so that a word's edge cannot be seen.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]")  # fmt: skip  # noqa: E501
_BRACKETS = dict(zip("([{（「『【«“", ")]}）」』】»”", strict=True))
_OPENERS = {closer: opener for opener, closer in _BRACKETS.items()}
_UNIT = re.compile(r"(?<![^\W\d])(?:mg|mcg|µg|ml|gr|spp?)\.\Z", re.IGNORECASE)


@dataclass(frozen=True, order=True)
class Span:
    """`text[start:end]` of its note, in code points. One that a person marked has no score."""

    start: int
    end: int
    label: str
    text: str
    score: float | None = field(default=None, compare=False)

    @classmethod
    def of(cls, text: str, start: int, end: int, label: str, score: float | None = None) -> Self:
        return cls(start, end, label, text[start:end], score)

    def overlaps(self, other: Self) -> bool:
        return self.start < other.end and other.start < self.end

    def as_json(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if value is not None}


def _is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "M"


def inside_word(text: str, place: int) -> bool:
    """Would a cut before `text[place]` split a word, or take an accent from its letter?"""
    if not 0 < place < len(text):
        return False
    pair = text[place - 1 : place + 1]
    letters = all(c.isalpha() or _is_mark(c) for c in pair) and not _UNSPACED.search(pair)
    return letters or _is_mark(text[place])


def _is_loose(character: str, words: str) -> bool:
    """Space, punctuation and brackets without a partner do not belong at a span's edge."""
    if partner := _BRACKETS.get(character) or _OPENERS.get(character):
        return words.count(character) > words.count(partner)
    if character == '"':
        return words.count('"') % 2 == 1
    return unicodedata.category(character)[0] in "PZC" and character != "%"


def _mend(text: str, start: int, end: int) -> tuple[int, int]:
    words = text[start:end]
    closer = text[end : end + 1]
    if closer in _OPENERS and words[1:].count(_OPENERS[closer]) > words.count(closer):
        end += 1
    while start < end:
        words = text[start:end]
        if _is_loose(words[-1], words) and not _UNIT.search(words):
            end -= 1
        elif _is_loose(words[0], words) or _is_mark(words[0]):
            start += 1
        elif _BRACKETS.get(words[0]) == words[-1] and words.count(words[0]) == 1:
            start, end = start + 1, end - 1
        else:
            break
    return start, end


def repair(text: str, spans: Iterable[Span]) -> list[Span]:
    """Trim each span's edges, widen it to whole words, and join the pieces of one word."""
    mended: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.label, span.start)):
        start, end = _mend(text, span.start, span.end)
        if not any(map(str.isalpha, text[start:end])):
            continue
        score = span.score or 0
        last = mended[-1] if mended and mended[-1].label == span.label else None
        while inside_word(text, start) and not (last and start < last.end):
            start -= 1
        if last and start < last.end:
            mended.pop()
            start, end, score = last.start, max(end, last.end), min(score, last.score or 0)
        while inside_word(text, end):
            end += 1
        mended.append(Span.of(text, start, end, span.label, score))
    return sorted(mended)

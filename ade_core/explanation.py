"""Which sentences drove a post's score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ade_core.posts import Post
from ade_core.prediction import Prediction
from ade_core.text import sentences

if TYPE_CHECKING:
    from ade_core.classifier import Classifier

MOST_MARKED = 4
type Span = tuple[int, int]


@dataclass(frozen=True)
class Explanation:
    spans: tuple[Span, ...]
    probability_without: float


def without(text: str, spans: Sequence[Span]) -> str:
    for start, end in sorted(spans, reverse=True):
        text = text[:start] + text[end:]
    return text


def explain(classifier: Classifier, text: str, prediction: Prediction) -> Explanation | None:
    """Few sentences whose removal is measured to lower the score; None if there are none.

    Leaving out each sentence in turn would cost the square of the length, and would miss an ADE
    that is told twice. So sentences are ranked by their own scores, and taken out in that order
    until the verdict turns.
    """
    spans = sentences(text)
    if len(spans) < 2 or prediction.probability is None:
        return None

    def probabilities(*texts: str) -> list[float]:
        answers = classifier.predict([Post(part, prediction.language) for part in texts])
        return [answer.probability or 0.0 for answer in answers]

    alone = dict(zip(spans, probabilities(*(text[a:b] for a, b in spans)), strict=True))
    marked: list[Span] = []
    lowest = prediction.probability
    for span in sorted(spans, key=alone.__getitem__, reverse=True)[
        : min(MOST_MARKED, len(spans) - 1)
    ]:
        [left] = probabilities(without(text, [*marked, span]))
        # In an ADE told twice, the first removal may change nothing.
        if left < lowest or alone[span] >= (prediction.threshold or 0):
            marked.append(span)
            lowest = left
        if marked and lowest < (prediction.threshold or 0):
            break
    return Explanation(tuple(sorted(marked)), lowest) if lowest < prediction.probability else None

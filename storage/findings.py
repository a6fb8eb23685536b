"""What the reviews come to: settled posts, agreement, kinds of error, and the model's record."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import func
from sqlmodel import Session, col, select

from ade_core.evaluation import Summary, summarise
from ade_core.posts import Post
from ade_core.scores import Scores
from ade_core.spans import TYPES, Span
from ade_core.tagging.notes import Note, in_order
from storage.database import Database
from storage.reviews import NOT_UNDONE, histories
from storage.settling import SETTLED, krippendorff_alpha, latest_of_each, live, settle
from storage.tables import Entry, Review, StoredPost, StoredPrediction, Tally


@dataclass(frozen=True)
class Settled:
    """A settled post, as the classifier and as the tagger take it."""

    post: Post
    note: Note
    reviews: list[Review]


def settled_posts(database: Database) -> list[Settled]:
    with database.reading() as session:
        query = select(StoredPost).filter_by(status=SETTLED).order_by(col(StoredPost.id))
        rows, reviews = session.connection().execute(query).all(), histories(session)
    found = []
    for row in rows:
        outcome = settle(reviews[row.id])
        language, marker = outcome.language or row.language, outcome.with_spans
        name, split = row.source_id or str(row.id), "test" if row.held_out else "train"
        spans, labelled = list[Span](), tuple[str, ...]()
        if marker:
            spans = sorted(Span.of(row.text, *span) for span in marker.spans or ())
            labelled = TYPES if marker.labelled is None else in_order(marker.labelled)
        post = Post(row.text, language, row.label, {"id": name, "split": split, "group": row.group})
        note = Note(name, row.text, language, tuple(spans), labelled, split, row.group, "reviews")
        found.append(Settled(post, note, outcome.standing))
    return found


@dataclass(frozen=True)
class Findings:
    statuses: Counter[str]
    alpha: float | None
    twice_reviewed: int
    errors: dict[str, Counter[str]]  # by language
    reviewed: Summary | None  # on all settled posts, most of which the model picked
    audited: Summary | None  # on the random audit, weighted to the posts that it was drawn from
    audit_covers: int


def _summary(rows: Sequence[Any], languages: list[str], weights: list[float]) -> Summary | None:
    if not rows:
        return None
    probabilities = np.array([row.probability for row in rows])
    labels, names = np.array([row.label for row in rows]), np.array(languages)
    scores = Scores(probabilities[:, None], labels, names, names)
    verdicts = np.array([row.verdict for row in rows])
    return summarise(scores, probabilities, verdicts, np.array(weights), doubt=0.5)


def _audit_weights(session: Session, judged: set[int]) -> dict[int, float]:
    """How many posts each audited one stands for.

    The audit goes through a batch and language in a random order. All posts up to where it has
    come are the sample, also those that another queue reached first: without them, it would
    lack the very ADEs that the model finds.
    """
    reached = (
        select(Entry.batch_id, Entry.language, func.max(Entry.audit))
        .join(Review, (col(Review.post_id) == Entry.post_id) & (Review.batch_id == Entry.batch_id))
        .where(Review.queue == "audit", Review.action == "review", NOT_UNDONE)
        .group_by(col(Entry.batch_id), Entry.language)
    )
    weights: dict[int, float] = defaultdict(float)
    for batch_id, language, draw in session.exec(reached).all():
        drawn = select(Entry.post_id).filter_by(batch_id=batch_id, language=language)
        sample = judged.intersection(session.exec(drawn.where(col(Entry.audit) <= (draw or 0))))
        for post_id in sample:
            weights[post_id] += session.get_one(Tally, (batch_id, language)).posts / len(sample)
    return weights


def findings(database: Database) -> Findings:
    post, prediction = StoredPost, StoredPrediction
    columns: list[Any] = [post.id, post.language, post.status, post.label, prediction.probability]
    columns.append(col(prediction.label).label("verdict"))
    query = (
        select(*columns)
        .outerjoin(prediction, col(prediction.id) == post.prediction_id)
        .where(col(post.status).is_not(None))
    )
    with database.reading() as session:
        rows, reviews = session.connection().execute(query).all(), histories(session)
        judged = [row for row in rows if row.status == SETTLED and row.verdict is not None]
        weights = _audit_weights(session, {row.id for row in judged})
    languages, units = {}, []
    errors: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        outcome = settle(reviews[row.id])
        languages[row.id] = outcome.language or row.language
        for kind in {kind for review in outcome.standing for kind in review.errors}:
            errors[languages[row.id]][kind] += 1
        # A ruling is made in sight of the other labels, so it says nothing of agreement.
        own = latest_of_each(r for r in live(reviews[row.id]) if r.action == "review")
        units.append([review.label for review in own if review.label is not None])
    audited = [row for row in judged if row.id in weights]
    return Findings(
        statuses=Counter(row.status for row in rows),
        alpha=krippendorff_alpha(units),
        twice_reviewed=sum(len(unit) > 1 for unit in units),
        errors=errors,
        reviewed=_summary(judged, [languages[row.id] for row in judged], [1] * len(judged)),
        audited=_summary(
            audited, [languages[row.id] for row in audited], [weights[row.id] for row in audited]
        ),
        audit_covers=round(sum(weights.values())),
    )

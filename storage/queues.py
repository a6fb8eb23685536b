"""Which post a reviewer sees next."""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, literal_column
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from ade_core.errors import UserError
from storage.database import Database
from storage.reviews import NOT_UNDONE, add_review, histories, undo
from storage.tables import Batch, Entry, Place, Review, StoredPost, StoredPrediction, Tally

QUEUES = {
    "likely": "Likely ADEs first",
    "uncertain": "Most uncertain",
    "folds": "Folds disagree",
    "file": "Model disagrees with the file",
    "disputed": "Reviewers disagree or are unsure",
    "audit": "Random audit",
    "skipped": "Skipped by me",
}
KEPT_SECONDS = 30 * 60


@dataclass(frozen=True)
class Card:
    post: StoredPost
    prediction: StoredPrediction | None
    batch: Batch
    file_label: int | None
    history: list[Review]

    def hidden_from(self, reviewer: str) -> bool:
        """In a blind batch, nobody sees an answer before they have given theirs or are to rule."""
        seen = any(row.reviewer == reviewer and row.action == "review" for row in self.history)
        return self.batch.blind and not seen and self.post.status != "disputed"


@dataclass(frozen=True)
class Desk:
    """All that a reviewer has before them."""

    place: Place
    card: Card | None
    posts: int
    waiting: int
    disputed: int


def _within(place: Place, table: Any) -> list[Any]:
    chosen = {"batch_id": place.batch_id, "language": place.language}
    return [getattr(table, name) == value for name, value in chosen.items() if value is not None]


def _free(place: Place, entry: Any) -> list[Any]:
    """The conditions under which this reviewer may be given an entry."""
    holders = select(func.count()).where(
        Place.post_id == entry.post_id,
        Place.reviewer != place.reviewer,
        Place.seen > time.time() - KEPT_SECONDS,
    )
    # Unary plus keeps SQLite from going by the reviewer's index instead of the post's.
    mine = select(Review.id).where(
        Review.post_id == entry.post_id,
        literal_column("+review.reviewer") == place.reviewer,
        Review.action != "undo",
        NOT_UNDONE,
    )
    held = holders.correlate(entry).scalar_subquery()
    if place.queue == "disputed":
        skipped = mine.where(Review.action == "skip", Review.queue == "disputed")
        return [held == 0, ~skipped.correlate(entry).exists()]
    if place.queue == "skipped":
        mine = mine.where(Review.action != "skip")
        wanted = func.max(entry.wanted, entry.disputed.is_not(None))
        return [held < wanted, entry.disputed.is_not(None) | ~mine.correlate(entry).exists()]
    # A literal, or SQLite cannot tell that its partial index applies.
    waiting = entry.wanted > literal_column("0")
    return [waiting, held < entry.wanted, ~mine.correlate(entry).exists()]


def _next(session: Session, place: Place) -> Entry | None:
    if place.queue == "skipped":
        skips = select(Entry).join(Review, col(Review.post_id) == Entry.post_id)
        own = skips.where(Review.reviewer == place.reviewer, Review.action == "skip", NOT_UNDONE)
        free = select(entry := aliased(Entry)).where(
            entry.post_id == Entry.post_id, entry.batch_id == Entry.batch_id, *_free(place, entry)
        )
        query = own.where(*_within(place, Entry), free.correlate(Entry).exists())
        oldest = query.group_by(col(Entry.post_id)).order_by(func.max(Review.id))
        return session.exec(oldest.limit(1)).first()
    # Each batch and language has its own stretch of the index, so this is one seek for each.
    entry = aliased(Entry)
    rank = getattr(entry, place.queue)
    first = (
        select(entry.post_id)
        .where(entry.batch_id == Tally.batch_id, entry.language == Tally.language)
        .where(rank.is_not(None), *_free(place, entry))
        .order_by(rank)
        .limit(1)
        .correlate(Tally)
    )
    heads = select(Tally.batch_id, first.scalar_subquery().label("post_id"))
    found = heads.where(*_within(place, Tally)).cte().prefix_with("MATERIALIZED")
    query = select(Entry).join(
        found, (found.c.batch_id == Entry.batch_id) & (found.c.post_id == Entry.post_id)
    )
    return session.exec(query.order_by(getattr(Entry, place.queue), col(Entry.post_id))).first()


def _place(session: Session, reviewer: str) -> Place:
    place = session.get(Place, reviewer) or Place(reviewer=reviewer)
    if place.batch_id is not None and session.get(Batch, place.batch_id) is None:
        place.batch_id = None
    return place


def _desk(session: Session, place: Place, entry: Entry | None) -> Desk:
    place.post_id, place.post_batch_id = (entry.post_id, entry.batch_id) if entry else (None, None)
    place.seen = time.time()
    session.add(place)
    card = None
    if entry:
        post = session.get_one(StoredPost, entry.post_id, populate_existing=True)
        prediction = session.get(StoredPrediction, post.prediction_id or 0)
        batch, history = session.get_one(Batch, entry.batch_id), histories(session, [post.id])
        card = Card(post, prediction, batch, entry.file_label, history[post.id])
    sums = (func.total(column) for column in (Tally.posts, Tally.waiting, Tally.disputed))
    counts = session.connection().execute(select(*sums).where(*_within(place, Tally))).one()
    return Desk(place, card, *map(int, counts))


def _entry(session: Session, post_id: int | None, batch_id: int | None) -> Entry | None:
    query = select(Entry).filter_by(post_id=post_id).order_by(col(Entry.batch_id) != batch_id)
    return session.exec(query).first()


def resume(database: Database, reviewer: str) -> Desk:
    """The card that the reviewer had, unless it may have gone to someone else since."""
    with database.writing() as session:
        place = _place(session, reviewer)
        kept = time.time() - place.seen < KEPT_SECONDS
        entry = _entry(session, place.post_id, place.post_batch_id) if kept else None
        return _desk(session, place, entry or _next(session, place))


def choose(
    database: Database, reviewer: str, queue: str, batch_id: int | None, language: str | None
) -> Desk:
    if queue not in QUEUES:
        raise UserError(f"There is no such queue; choose one of {', '.join(QUEUES)}.")
    with database.writing() as session:
        place = _place(session, reviewer)
        place.queue, place.batch_id, place.language = queue, batch_id, language
        return _desk(session, place, _next(session, place))


def open_post(database: Database, reviewer: str, post_id: int) -> Desk:
    with database.writing() as session:
        if (entry := _entry(session, post_id, None)) is None:
            raise UserError("That post has been deleted; search again.")
        return _desk(session, _place(session, reviewer), entry)


def answer(database: Database, review: Review) -> Desk:
    """Store a review, and go on to the next card, in one transaction."""
    with database.writing() as session:
        add_review(session, review)
        place = _place(session, review.reviewer)
        return _desk(session, place, _next(session, place))


def go_back(database: Database, reviewer: str, key: str) -> Desk:
    with database.writing() as session:
        undone = undo(session, reviewer, key)
        entry = _entry(session, undone.post_id, undone.batch_id)
        return _desk(session, _place(session, reviewer), entry)

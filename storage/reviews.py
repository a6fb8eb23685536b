"""Adding reviews, and keeping each post's state in step with them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import bindparam, func, update
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from ade_core.errors import UserError
from storage.settling import settle
from storage.tables import Batch, Entry, Review, StoredPost

_Undo = aliased(Review)
NOT_UNDONE = ~select(_Undo.id).where(_Undo.undoes == Review.id).exists()


def reviewer_name(typed: str) -> str:
    name = " ".join(typed.split())
    if not 0 < len(name) <= 80 or not name.isprintable():
        raise UserError("Give the reviewer's name, in up to 80 characters.")
    return name


def by_post(reviews: Iterable[Any]) -> dict[int, list[Review]]:
    histories = defaultdict(list)
    for review in reviews:
        histories[review.post_id].append(review)
    return histories


def histories(session: Session, ids: Collection[int] | None = None) -> dict[int, list[Review]]:
    """Each post's rows, oldest first; without `ids`, every post's."""
    query = select(Review).order_by(col(Review.id))
    if ids is not None:
        query = query.where(col(Review.post_id).in_(ids))
    # Plain rows have the same fields, and are read five times as fast as objects.
    return by_post(session.connection().execute(query))


def refresh(session: Session, ids: Collection[int]) -> None:
    outcomes = {post_id: settle(rows) for post_id, rows in histories(session, ids).items()}
    if not outcomes:
        return
    connection = session.connection()
    connection.execute(
        update(StoredPost).filter_by(id=bindparam("p")),
        [{"p": post_id, "status": o.status, "label": o.label} for post_id, o in outcomes.items()],
    )
    asked = select(Batch.reviewers).filter_by(id=Entry.batch_id).scalar_subquery()
    connection.execute(
        update(Entry)
        .filter_by(post_id=bindparam("p"))
        .values(wanted=func.max(0, asked - bindparam("seen")), disputed=bindparam("rank")),
        [
            {"p": post_id, "seen": o.reviewers, "rank": post_id if o.needs_ruling else None}
            for post_id, o in outcomes.items()
        ],
    )


def add_review(session: Session, review: Review) -> None:
    """A review whose key is there already was a repeated request, and is not added again."""
    if session.get(StoredPost, review.post_id) is None:
        raise UserError("That post has been deleted; go on with the next.")
    if session.exec(select(Review.id).filter_by(key=review.key)).first() is None:
        session.add(review)
        session.flush()
        refresh(session, [review.post_id])


def undo(session: Session, reviewer: str, key: str) -> Review:
    """Take back the reviewer's latest step on the page, by a new row. Returns what was undone."""
    if repeated := session.exec(select(Review).filter_by(key=key)).first():
        return session.get_one(Review, repeated.undoes)
    latest = [
        session.exec(
            select(Review)
            .filter_by(reviewer=reviewer, action=action)
            .where(Review.queue != "", NOT_UNDONE)
            .order_by(col(Review.id).desc())
            .limit(1)
        ).first()
        for action in ("review", "ruling", "skip")
    ]
    last = max(filter(None, latest), key=lambda review: review.id, default=None)
    if last is None:
        raise UserError("You have no review to undo.")
    row = Review(key=key, post_id=last.post_id, reviewer=reviewer, action="undo", undoes=last.id)
    add_review(session, row)
    return last

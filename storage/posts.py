"""Putting posts and predictions into the store."""

import hashlib
import math
import random
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

from sqlalchemy import bindparam, update
from sqlalchemy.dialects.sqlite import insert
from sqlmodel import Session, col, select

from ade_core.errors import UserError
from ade_core.posts import Post, with_language
from ade_core.prediction import Prediction
from ade_core.progress import Progress, silent
from ade_core.text import text_draw
from storage.database import Database
from storage.reviews import refresh
from storage.tables import Batch, Entry, Review, StoredPost, StoredPrediction, now

HELD_OUT_SHARE = 0.2
# Reviewers wait while a chunk is written.
_CHUNK = 500


@dataclass(frozen=True)
class Arrival:
    """A post on its way in. Its label is the file's; its reviews lack only the post's id."""

    post: Post
    prediction: Prediction | None = None
    reviews: Sequence[Review] = ()


@dataclass(frozen=True)
class Added:
    batch_id: int
    posts: int = 0  # new to the store
    reviews: int = 0


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16]


def fold(text: str) -> str:
    safe = text.encode(errors="replace").decode().replace("\0", " ")
    return " ".join(unicodedata.normalize("NFKC", safe).casefold().split())


def chunks[T](items: Iterable[T]) -> Iterator[tuple[T, ...]]:
    return batched(items, _CHUNK, strict=False)


def _ranks(prediction: StoredPrediction | Any, file_label: int | None) -> dict[str, float | None]:
    """Where a prediction puts its post in the queues."""
    if prediction is None:
        return {"likely": 0, "uncertain": None, "folds": None, "file": None}

    def odds(probability: float) -> float:
        return math.log((probability + 1e-9) / (1 - probability + 1e-9))

    gap = abs(odds(prediction.probability) - odds(prediction.threshold))
    low, high = min(prediction.folds, default=0), max(prediction.folds, default=0)
    return {
        "likely": -prediction.probability,
        "uncertain": gap,
        "folds": low - high if low < prediction.threshold <= high else None,
        "file": -gap if file_label not in (None, prediction.label) else None,
    }


def _insert_new(session: Session, table: Any, rows: Sequence[dict[str, Any]]) -> int:
    if not rows:
        return 0
    return session.connection().execute(insert(table).on_conflict_do_nothing(), rows).rowcount


def _store_predictions(
    session: Session, bundle: str, predictions: Iterable[tuple[int, Prediction | None]]
) -> None:
    """A reviewed post goes on pointing at the prediction that its reviewer saw."""
    at = now()
    rows = [
        {
            **{"post_id": post_id, "bundle": bundle, "at": at, "folds": p.fold_probabilities},
            **{"probability": p.probability, "threshold": p.threshold, "label": p.label},
        }
        for post_id, p in predictions
        if p is not None and p.label is not None
    ]
    _insert_new(session, StoredPrediction, rows)
    own = select(StoredPrediction.id).filter_by(post_id=StoredPost.id, bundle=bundle)
    session.exec(
        update(StoredPost)
        .where(col(StoredPost.id).in_([row["post_id"] for row in rows]))
        .where(col(StoredPost.status).is_(None) | col(StoredPost.prediction_id).is_(None))
        .values(prediction_id=own.scalar_subquery()),
        execution_options={"synchronize_session": False},
    )


def _current(session: Session, ids: Sequence[int]) -> Sequence[Any]:
    p = StoredPrediction
    columns: list[Any] = [StoredPost.id, StoredPost.language, StoredPost.draw, StoredPost.status]
    columns += [p.probability, p.threshold, p.label, p.folds]
    query = select(*columns)
    joined = query.outerjoin(p, col(p.id) == StoredPost.prediction_id)
    return session.connection().execute(joined.where(col(StoredPost.id).in_(ids))).all()


def _rerank(session: Session, ids: Sequence[int]) -> None:
    current = {row.id: row for row in _current(session, ids) if row.label is not None}
    entries = select(Entry.batch_id, Entry.post_id, Entry.file_label)
    rows = [
        {"b": batch_id, "p": post_id, **_ranks(current[post_id], file_label)}
        for batch_id, post_id, file_label in session.exec(
            entries.where(col(Entry.post_id).in_(current))
        )
    ]
    if rows:
        own = update(Entry).filter_by(batch_id=bindparam("b"), post_id=bindparam("p"))
        session.connection().execute(own, rows)


def _post_row(arrival: Arrival) -> dict[str, Any]:
    post = arrival.post
    return {
        "digest": digest(post.text),
        "language": (arrival.prediction or with_language(post)).language,
        "held_out": post.split in ("dev", "test") or text_draw(post.text) < HELD_OUT_SHARE,
        "draw": random.random(),
        "source_id": post.metadata.get("id", ""),
        "group": post.metadata.get("group", ""),
        "text": post.text,
        "folded": fold(post.text),
    }


def _add_chunk(
    database: Database, batch: Batch, arrivals: Sequence[Arrival], bundle: str
) -> tuple[int, int]:
    rows = list(map(_post_row, arrivals))
    with database.writing() as session:
        if session.get(Batch, batch.id) is None:
            raise UserError("The batch was deleted while its posts were coming in; add it again.")
        found = select(StoredPost.digest, StoredPost.id).where(
            col(StoredPost.digest).in_([row["digest"] for row in rows])
        )
        known = [post_id for _, post_id in session.exec(found)]
        posts = _insert_new(session, StoredPost, rows)
        by_digest = dict(session.exec(found).all())
        ids = [by_digest[row["digest"]] for row in rows]
        held = {post_id for post_id, row in zip(ids, rows, strict=True) if row["held_out"]}
        kept_back = update(StoredPost).where(col(StoredPost.id).in_(held & set(known)))
        session.connection().execute(kept_back.values(held_out=True))
        pairs = list(zip(ids, arrivals, strict=True))
        _store_predictions(session, bundle, ((i, arrival.prediction) for i, arrival in pairs))
        _rerank(session, known)
        reviews: list[Any] = [
            vars(r) | {"post_id": i, "id": None} for i, a in pairs for r in a.reviews
        ]
        columns = Review.model_fields
        added = _insert_new(session, Review, [{c: row[c] for c in columns} for row in reviews])
        current, labels = _current(session, ids), {i: a.post.label for i, a in pairs}
        entries = [
            {
                **{"batch_id": batch.id, "post_id": row.id, "language": row.language},
                **{"file_label": labels[row.id], "wanted": batch.reviewers, "disputed": None},
                "audit": row.draw if batch.whole else None,
                **_ranks(None if row.label is None else row, labels[row.id]),
            }
            for row in current
        ]
        _insert_new(session, Entry, entries)
        refresh(session, {r["post_id"] for r in reviews} | {r.id for r in current if r.status})
    return posts, added


def add_batch(
    database: Database,
    name: str,
    arrivals: Sequence[Arrival],
    *,
    bundle: str = "",
    whole: bool = True,
    double: bool = False,
    blind: bool = False,
    progress: Progress = silent,
) -> Added:
    """Adding the same again adds nothing, and so completes an import that was cut short."""
    content = b"".join(sorted({digest(arrival.post.text) for arrival in arrivals}))
    identity: dict[str, Any] = {
        "name": name,
        "digest": hashlib.sha256(content).digest() if whole else b"",
    }
    with database.writing() as session:
        batch = session.exec(select(Batch).filter_by(**identity)).first()
        batch = batch or Batch(**identity, whole=whole, reviewers=1, blind=False)
        if double and batch.reviewers == 1:
            batch.reviewers = 2
            session.add(batch)
            session.flush()
            more = update(Entry).filter_by(batch_id=batch.id).values(wanted=Entry.wanted + 1)
            session.connection().execute(more)
        batch.blind |= blind
        session.add(batch)
    posts = reviews = done = 0
    for chunk in chunks(arrivals):
        progress("Storing posts", done, len(arrivals))
        new_posts, new_reviews = _add_chunk(database, batch, chunk, bundle)
        posts, reviews, done = posts + new_posts, reviews + new_reviews, done + len(chunk)
    progress("Storing posts", done, done)
    return Added(batch.id, posts, reviews)


def waiting_ids(database: Database, bundle: str) -> Sequence[int]:
    """The unreviewed posts whose prediction is not this bundle's."""
    scored = select(StoredPrediction.id).filter_by(id=StoredPost.prediction_id, bundle=bundle)
    with database.reading() as session:
        return session.exec(
            select(StoredPost.id).filter_by(status=None).where(~scored.exists())
        ).all()


def add_predictions(database: Database, bundle: str, predictions: dict[int, Prediction]) -> None:
    with database.writing() as session:
        ids = session.exec(select(StoredPost.id).where(col(StoredPost.id).in_(predictions))).all()
        _store_predictions(session, bundle, ((post_id, predictions[post_id]) for post_id in ids))
        _rerank(session, ids)

"""Finding and deleting what the store holds."""

from collections.abc import Sequence

from sqlalchemy import func
from sqlmodel import col, delete, select

from ade_core.errors import UserError
from storage.database import Database
from storage.posts import fold
from storage.tables import Batch, Entry, StoredPost, Tally


def stored_posts(database: Database, ids: Sequence[int]) -> Sequence[StoredPost]:
    with database.reading() as session:
        return session.exec(select(StoredPost).where(col(StoredPost.id).in_(ids))).all()


def search(database: Database, words: str, most: int) -> Sequence[StoredPost]:
    """The newest posts that hold each of the words, in any case and width.

    It is a scan: SQLite's full-text index misses words of two characters, as Chinese ones are,
    and keeps traces of deleted text.
    """
    holds = [func.instr(StoredPost.folded, word) > 0 for word in fold(words).split()[:20]]
    with database.reading() as session:
        query = select(StoredPost).where(*holds).order_by(col(StoredPost.id).desc())
        return session.exec(query.limit(most)).all()


def batches(database: Database) -> list[tuple[Batch, list[Tally]]]:
    with database.reading() as session:
        found = {
            b.id: (b, list[Tally]()) for b in session.exec(select(Batch).order_by(col(Batch.id)))
        }
        for tally in session.exec(select(Tally).where(Tally.posts > 0)):
            found[tally.batch_id][1].append(tally)
    return list(found.values())


def delete_post(database: Database, post_id: int) -> None:
    with database.writing() as session:
        if not session.exec(delete(StoredPost).filter_by(id=post_id)).rowcount:
            raise UserError(f"There is no post {post_id} in the store; check the number.")
    database.scrub()


def delete_batch(database: Database, batch_id: int) -> int:
    """Delete it with the posts that no other batch has, and return how many those were."""
    own = select(Entry.post_id).filter_by(batch_id=batch_id)
    shared = (
        select(Entry.post_id).filter_by(post_id=StoredPost.id).where(Entry.batch_id != batch_id)
    )
    with database.writing() as session:
        if session.get(Batch, batch_id) is None:
            raise UserError(f"There is no batch {batch_id}; `ade review list` shows them.")
        gone = delete(StoredPost).where(col(StoredPost.id).in_(own), ~shared.exists())
        count = session.connection().execute(gone).rowcount
        session.exec(delete(Batch).filter_by(id=batch_id))
    database.scrub()
    return count

"""Files into the review store and out of it, for the page and the command line."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ade_app.dialects import read_dialect, write_dialect
from ade_core.bundle import Bundle
from ade_core.errors import UserError
from ade_core.language import language_code
from ade_core.posts import Post, table_posts
from ade_core.prediction import Prediction
from ade_core.progress import Progress, part_of, silent
from ade_core.spans import Span
from ade_core.tables import ReadOptions, Table, read_table, write_table
from ade_core.tagging.notes import Note, listed, table_notes
from ade_core.text import masked
from storage import contents
from storage import posts as store
from storage.database import Database
from storage.findings import settled_posts
from storage.reviews import reviewer_name
from storage.settling import ERROR_KINDS
from storage.tables import Review, now

if TYPE_CHECKING:
    from ade_core import Classifier


@dataclass(frozen=True)
class Imported:
    rows: int
    posts: int
    reviews: int
    empty: int
    unlabelled: int
    contradicting: int

    def __str__(self) -> str:
        remarks = {
            "Rows with no text, left out": self.empty,
            "Posts with no label, which wait in the queues": self.unlabelled,
            "Posts with both labels, which wait for a ruling": self.contradicting,
        }
        counts = f"Rows: {self.rows:,}, new posts: {self.posts:,}, new reviews: {self.reviews:,}."
        return " ".join([counts, *(f"{words}: {n:,}." for words, n in remarks.items() if n)])


def _review(rows: Sequence[tuple[Post, Note]], reviewer: str, where: str, at: str) -> Review:
    """One person's rows for one text. If they give both labels, the review is `unsure`."""
    (post, note), labels = rows[-1], {post.label for post, _ in rows} - {None}
    named = listed(post.metadata.get("errors", ""), where, "errors") or ()
    fields: dict[str, Any] = {
        "reviewer": reviewer,
        "label": labels.pop() if len(labels) == 1 else None,
        "language": language_code(post.language),
        "spans": [[s.start, s.end, s.label] for s in note.spans]
        if note.labelled or note.spans
        else None,
        "labelled": list(note.labelled),
        "errors": [kind for kind in ERROR_KINDS if kind in named],
        "comment": post.metadata.get("comment", ""),
    }
    key = hashlib.sha256(json.dumps([post.text, fields]).encode()).hexdigest()[:32]
    return Review(key=key, post_id=0, action="review", at=at, **fields)


def import_reviews(
    database: Database,
    path: Path,
    reviewer: str,
    *,
    dialect: str | None = None,
    options: ReadOptions = ReadOptions(),
    progress: Progress = silent,
) -> Imported:
    """The whole file is checked before any of it is stored."""
    reviewer, at = reviewer_name(reviewer), now()
    if not dialect and path.suffix.lower() == ".json":
        raise UserError(f"If {path.name} is from Label Studio, say so with --format label-studio.")
    table = read_dialect(path, dialect, options) if dialect else read_table(path, options)
    posts = table_posts(table, options.text_column, labelled=True)
    by_text: dict[str, dict[str, list[tuple[Post, Note]]]] = defaultdict(lambda: defaultdict(list))
    for post, note in zip(posts, table_notes(table, options.text_column), strict=True):
        if post.text.strip():
            author = post.metadata.get("annotator") if dialect else None
            by_text[post.text][f"{reviewer}: {author}" if author else reviewer].append((post, note))
    if not by_text:
        raise UserError(f"{path.name} has no post; it needs a text in each row.")
    arrivals, contradicting = [], 0
    for authors in by_text.values():
        copies = [post for rows in authors.values() for post, _ in rows]
        post = next((p for p in copies if p.split in ("dev", "test")), copies[0])
        reviews = [
            _review(rows, name, f"A row of {path.name}", at)
            for name, rows in authors.items()
            if any(p.label is not None or n.spans for p, n in rows)
        ]
        contradicting += {0, 1} <= {p.label for p in copies}
        arrivals.append(store.Arrival(replace(post, label=None), None, reviews))
    added = store.add_batch(database, path.name, arrivals, progress=progress)
    empty = sum(not post.text.strip() for post in posts)
    unlabelled = sum(not arrival.reviews for arrival in arrivals)
    return Imported(len(posts), added.posts, added.reviews, empty, unlabelled, contradicting)


def queue_posts(
    database: Database,
    name: str,
    posts: Sequence[Post],
    predictions: Sequence[Prediction],
    bundle: Bundle,
    *,
    double: bool = False,
    blind: bool = False,
    progress: Progress = silent,
) -> str:
    pairs = zip(posts, predictions, strict=True)
    arrivals = [store.Arrival(post, answer) for post, answer in pairs if answer.label is not None]
    if not arrivals:
        raise UserError(f"{name} has no post that could be scored; check its text column.")
    options = {"double": double or blind, "blind": blind}
    added = store.add_batch(
        database, name, arrivals, bundle=bundle.identity, progress=progress, **options
    )
    skipped = len(posts) - len(arrivals)
    return f"{name} is in the review queues, with {added.posts:,} new posts." + (
        f" Rows that could not be scored are left out: {skipped:,}." if skipped else ""
    )


def rescore(database: Database, classifier: Classifier, progress: Progress = silent) -> int:
    """Give the unreviewed posts this classifier's answers, which reorders the queues."""
    identity, done = classifier.bundle.identity, 0
    ids = store.waiting_ids(database, identity)
    for chunk in store.chunks(ids):
        rows = contents.stored_posts(database, chunk)
        report = part_of(progress, "Scoring the waiting posts", done, len(chunk), len(ids))
        answers = classifier.predict([Post(r.text, r.language) for r in rows], progress=report)
        store.add_predictions(
            database, identity, dict(zip((r.id for r in rows), answers, strict=True))
        )
        done += len(chunk)
    return done


def export_reviews(
    database: Database,
    path: Path,
    *,
    dialect: str | None = None,
    mask: bool = False,
    verbatim: bool = False,
) -> int:
    """Write one row for each settled post, and return how many."""
    settled, show = settled_posts(database), masked if mask else str
    texts = [show(each.post.text) for each in settled]
    columns: dict[str, Sequence[object]] = {
        "id": [each.note.id for each in settled],
        "text": texts,
        "language": [each.post.language for each in settled],
        "label": [each.post.label for each in settled],
        "split": [each.post.split for each in settled],
        "group": [each.note.group for each in settled],
        "spans": [
            [Span.of(text, s.start, s.end, s.label).as_json() for s in each.note.spans]
            if each.note.labelled or each.note.spans
            else None
            for each, text in zip(settled, texts, strict=True)
        ],
        "labelled": [list(each.note.labelled) for each in settled],
        "reviewers": [[show(r.reviewer) for r in each.reviews] for each in settled],
        "errors": [sorted({kind for r in each.reviews for kind in r.errors}) for each in settled],
        "comment": [show("\n".join(r.comment for r in e.reviews if r.comment)) for e in settled],
    }
    if mask:
        # An id or a group may be a link or a handle too. Rows that shared one still do.
        for name in ("id", "group"):
            numbers: dict[object, int] = {}
            columns[name] = [
                cell
                if masked(str(cell)) == cell
                else f"masked-{numbers.setdefault(cell, len(numbers) + 1)}"
                for cell in columns[name]
            ]
    table = Table("The export", columns, range(len(settled)))
    if dialect:
        write_dialect(table, dialect, path)
    else:
        write_table(table, path, verbatim=verbatim)
    return len(settled)

"""The project's own corpus, which ships so that retraining can replay it."""

import random
from collections.abc import Sequence
from pathlib import Path

from ade_core.paths import ASSETS
from ade_core.posts import Post, table_posts
from ade_core.tables import ReadOptions, read_table
from ade_core.tagging.notes import Note, table_notes

CORPUS = ASSETS / "corpus"
HARDER = "model_written_harder"  # the source of its more elliptical and misleading posts


def own_files() -> list[Path]:
    return sorted(CORPUS.glob("*.jsonl"))


def own_posts() -> list[Post]:
    tables = (read_table(path, ReadOptions()) for path in own_files())
    return [post for table in tables for post in table_posts(table, "text", labelled=True)]


def own_notes() -> list[Note]:
    tables = (read_table(path, ReadOptions()) for path in own_files())
    return [note for table in tables for note in table_notes(table, "text") if note.labelled]


def draw[Text: (Post, Note)](texts: Sequence[Text], split: str, count: int) -> list[Text]:
    """A fixed sample of a split's shorter texts, which cover more ground for their time."""
    short = [text for text in texts if text.split == split and len(text.text) <= 400]
    return random.Random(0).sample(short, min(count, len(short)))

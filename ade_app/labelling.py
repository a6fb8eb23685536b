"""Labelling a file of any size: a chunk at a time, each text once, and on again after a kill."""

import hashlib
import json
import shutil
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from ade_app.workflows import ANSWER_COLUMNS, answer_cells
from ade_core.bundle import Bundle
from ade_core.bundle_folder import checksum
from ade_core.errors import UserError
from ade_core.posts import Post, table_posts
from ade_core.progress import Progress, part_of, silent
from ade_core.spans import Span
from ade_core.tables import Table, TableFile
from ade_core.tagging.bundle import TaggerBundle

if TYPE_CHECKING:
    from ade_core import Classifier, Tagger

CHUNK_ROWS = 1000
_Answer = list[Any]  # a row's new cells, its spans without their words


@dataclass(frozen=True)
class Labeller:
    """What to add to each row. It loads its models when first used, so it can be sent elsewhere."""

    bundle: Bundle | None
    tagger_bundle: TaggerBundle | None
    spans_column: str = "ade_spans"
    text_column: str = "text"
    language: str | None = None
    device: str | None = None
    exact: bool = False
    loading: Progress = silent

    @cached_property
    def _classifier(self) -> Classifier:
        from ade_core import Classifier

        return Classifier.load(
            self.bundle, device=self.device, exact=self.exact, progress=self.loading
        )

    @cached_property
    def _tagger(self) -> Tagger:
        from ade_core import Tagger

        bundle = self.tagger_bundle
        return Tagger.load(bundle, device=self.device, exact=self.exact, progress=self.loading)

    def _keys(self, posts: Sequence[Post]) -> list[bytes]:
        """A digest, for each post, of all that its answer depends on."""
        columns = self.bundle.manifest.model.metadata if self.bundle else ()
        models = (
            self.bundle and self.bundle.identity,
            self.tagger_bundle and self.tagger_bundle.manifest,
        )
        shared = checksum(repr((models, self.language, self.device, self.exact)).encode())
        parts = (
            [shared, p.language, *(p.metadata.get(c, "") for c in columns), p.text] for p in posts
        )
        return [
            hashlib.sha256("\0".join(p).encode(errors="surrogatepass")).digest()[:16] for p in parts
        ]

    def _answers(self, posts: Sequence[Post], progress: Progress) -> list[_Answer]:
        answers: list[_Answer] = [[] for _ in posts]
        if self.bundle and posts:
            found = self._classifier.predict(posts, language=self.language, progress=progress)
            answers = list(map(answer_cells, found))
            posts = [replace(p, language=a.language) for p, a in zip(posts, found, strict=True)]
        if self.tagger_bundle and posts:
            report = silent if self.bundle else progress
            marked = self._tagger.tag(posts, language=self.language, progress=report)
            for answer, tagging in zip(answers, marked, strict=True):
                answer += [] if self.bundle else [tagging.note]
                answer.append([(s.start, s.end, s.label, s.score) for s in tagging.spans])
        return answers

    def label(self, table: Table, known: sqlite3.Connection, progress: Progress = silent) -> Table:
        """`known` holds the answers so far, and takes this table's."""
        posts = table_posts(table, self.text_column)
        keys = self._keys(posts)
        marks = ",".join("?" * len(keys))
        answers = dict(known.execute(f"SELECT key, cells FROM answer WHERE key IN ({marks})", keys))
        new = {key: post for key, post in zip(keys, posts, strict=True) if key not in answers}
        found = dict(
            zip(new, map(json.dumps, self._answers([*new.values()], progress)), strict=True)
        )
        with known:
            known.executemany("INSERT INTO answer VALUES (?, ?)", found.items())
        answers |= found
        names = [*(ANSWER_COLUMNS if self.bundle else ["ade_note"])]
        rows = [json.loads(answers[key]) for key in keys]
        added = {name: [row[place] for row in rows] for place, name in enumerate(names)}
        if self.tagger_bundle:
            added[self.spans_column] = [
                [Span.of(post.text, *span).as_json() for span in row[-1]]
                for post, row in zip(posts, rows, strict=True)
            ]
        return table.adding(added)

    def portable(self) -> Labeller:
        return replace(self, loading=silent)


def open_answers(path: Path | str) -> sqlite3.Connection:
    known = sqlite3.connect(path, check_same_thread=False)
    known.execute("PRAGMA journal_mode = WAL")
    known.execute("PRAGMA synchronous = NORMAL")
    known.execute("CREATE TABLE IF NOT EXISTS answer (key BLOB PRIMARY KEY, cells) WITHOUT ROWID")
    return known


@contextmanager
def labelling_work(output: Path) -> Iterator[tuple[sqlite3.Connection, Path]]:
    """The answers so far, which hold no text and outlive a failure, and a folder for drafts."""
    work = output.with_name(f".{output.name}.work")
    try:
        work.mkdir(exist_ok=True)
        with (
            FileLock(work / "lock", timeout=0),
            closing(open_answers(work / "answers.db")) as known,
        ):
            shutil.rmtree(work / "drafts", ignore_errors=True)
            (work / "drafts").mkdir()
            try:
                yield known, work / "drafts"
            except BaseException:
                if not known.execute("SELECT 1 FROM answer").fetchone():
                    shutil.rmtree(work, ignore_errors=True)
                raise
        shutil.rmtree(work)
    except Timeout as error:
        raise UserError(f"Another run is writing {output}; wait, or choose another.") from error
    except (OSError, sqlite3.DatabaseError) as error:
        raise UserError(
            f"Cannot keep the work so far in {work} ({error}); free some space, or delete it."
        ) from error


def labelled_chunks(
    file: TableFile, labeller: Labeller, known: sqlite3.Connection, progress: Progress
) -> Iterator[Table]:
    done = 0
    for table in file.chunks(CHUNK_ROWS):
        report = part_of(progress, "Labelling, rows", done, len(table) - 1, file.length)
        yield labeller.label(table, known, report)
        progress("Labelling, rows", done := done + len(table), file.length)


def counting(chunks: Iterable[Table], labels: Counter[object]) -> Iterator[Table]:
    for table in chunks:
        labels.update(table.columns["ade_label"])
        yield table

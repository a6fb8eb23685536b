"""Stage 1 data: a user's labelled posts in other languages."""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import batched
from pathlib import Path

from ade_core.errors import UserError
from ade_core.language import language_code
from ade_core.posts import table_posts, why_unreadable, with_language
from ade_core.progress import Progress, silent
from ade_core.tables import Table, write_table
from ade_core.text import sentences
from trainer.splits import text_group
from trainer.translator import Translator

log = logging.getLogger(__name__)

_BATCH = 16
_Request = tuple[str, str, str]  # source language, target language, sentence


def _translate_all(
    requests: set[_Request], translator: Translator, model: str, journal: Path, progress: Progress
) -> Mapping[_Request, str]:
    """Each batch is committed to the journal, so a killed run loses one batch at most."""
    for source, target in {request[:2] for request in requests}:
        translator.direction(source, target)
    with closing(sqlite3.connect(journal)) as db:
        db.execute("CREATE TABLE IF NOT EXISTS done (model, source, target, sentence, translation)")
        query = "SELECT source, target, sentence, translation FROM done WHERE model = ?"
        done = {row[:3]: row[3] for row in db.execute(query, [model]) if row[:3] in requests}
        waiting = defaultdict(list)
        for source, target, text in sorted(requests - set(done), key=lambda r: (len(r[2]), r)):
            waiting[source, target].append(text)
        for (source, target), texts in waiting.items():
            for batch in batched(texts, _BATCH, strict=False):
                progress("Translating, sentences", len(done), len(requests))
                pairs = zip(batch, translator.translate(batch, source, target), strict=True)
                new = {(source, target, text): translation for text, translation in pairs}
                with db:
                    rows = [(model, *request, new[request]) for request in new]
                    db.executemany("INSERT INTO done VALUES (?, ?, ?, ?, ?)", rows)
                done |= new
    progress("Translating, sentences", len(requests), len(requests))
    return done


def translate_table(
    table: Table,
    output: Path,
    *,
    targets: Sequence[str],
    model: str,
    text_column: str = "text",
    language: str | None = None,
    device: str | None = None,
    progress: Progress = silent,
) -> int:
    """Write each post in each target language, sentence by sentence; returns the rows written.

    Translations keep their post's label, split and group. A post with no group gets one from its
    text, by which training knows the original too, so the two never lie on both sides of a split.
    """
    posts = {
        row: with_language(replace(post, language=language or post.language))
        for row, post in enumerate(table_posts(table, text_column, labelled=True))
        if not why_unreadable(post.text)
    }
    codes = [code for code in dict.fromkeys(map(language_code, targets)) if code]
    if not posts or not codes:
        raise UserError(f"There is nothing to translate; check {table.name} and --to.")
    translator = Translator(model, device)
    pieces = {
        row: [p for a, b in sentences(post.text) for p in translator.pieces(post.text[a:b])]
        for row, post in posts.items()
    }
    wanted = [(row, code) for row in posts for code in codes]
    requests = {
        (posts[row].language, code, piece)
        for row, code in wanted
        for piece in pieces[row]
        if posts[row].language != code
    }
    journal = output.with_name(f"{output.name}.work")
    done = _translate_all(requests, translator, model, journal, progress)

    def text(row: int, code: str) -> str:
        if posts[row].language == code:
            return posts[row].text
        return " ".join(done[posts[row].language, code, piece] for piece in pieces[row])

    changed = {
        "id": [f"{posts[row].metadata.get('id') or row + 1}_{code}" for row, code in wanted],
        text_column: [text(row, code) for row, code in wanted],
        "language": [code for _, code in wanted],
        "group": [posts[row].metadata.get("group") or text_group(posts[row]) for row, _ in wanted],
    }
    # Spans point into the original text, so they cannot come along.
    kept = (name for name in table.columns if name != table.find("spans"))
    columns = {name: [table.columns[name][row] for row, _ in wanted] for name in kept}
    columns |= {table.find(name) or name: list(cells) for name, cells in changed.items()}
    write_table(Table(output.name, columns, range(len(wanted))), output)
    journal.unlink()
    if skipped := len(table) - len(posts):
        log.warning("Rows left out for lack of a readable text: %d.", skipped)
    return len(wanted)

"""The Notes tab: paste or upload clinical notes, and see their spans."""

import math
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gradio as gr

from ade_app.web.render import render
from ade_app.web.widgets import PAGE_LIMITS, PRIVATE, QUIET, SLOW, Shared, html, shows_errors
from ade_core.errors import UserError
from ade_core.tables import READABLE, ReadOptions, Table, write_table
from ade_core.tagging import files
from ade_core.tagging.notes import Note

if TYPE_CHECKING:
    from ade_core import Tagging

MOST_CHARACTERS = 5_000_000
_PAGE_NOTES = 10
_FORMATS = [
    ("JSON Lines", ".jsonl"),
    ("Excel", ".xlsx"),
    ("brat", ".zip"),
    ("MultiCardioNER", ".tsv"),
]


@dataclass(frozen=True, eq=False)
class Tagged:
    given: Sequence[Note]
    found: Sequence[Tagging]
    folder: tempfile.TemporaryDirectory[str] = field(default_factory=tempfile.TemporaryDirectory)

    @cached_property
    def notes(self) -> list[Note]:
        return [
            replace(n, language=t.language) for n, t in zip(self.given, self.found, strict=True)
        ]

    def page(self, number: int) -> str:
        pages = math.ceil(len(self.notes) / _PAGE_NOTES)
        number = min(max(number, 1), pages)
        part = slice((number - 1) * _PAGE_NOTES, number * _PAGE_NOTES)
        shown = zip(self.notes[part], self.found[part], strict=True)
        return render("notes", shown=shown, page=number, pages=pages)

    def download(self, suffix: str) -> Path:
        notes = files.with_marks(self.notes, [tagging.spans for tagging in self.found])
        path = Path(tempfile.mkdtemp(dir=self.folder.name), f"tagged{suffix}")
        if suffix == ".zip":
            files.write_brat(notes, folder := path.with_suffix(""))
            shutil.make_archive(str(folder), "zip", folder)
        elif suffix == ".tsv":
            files.write_lab(notes, path)
        else:
            columns = {key: [getattr(n, key) for n in notes] for key in ("id", "text", "language")}
            columns["spans"] = [[span.as_json() for span in note.spans] for note in notes]
            write_table(Table("The download", columns, range(len(notes))), path)
        return path


def _read(uploads: Sequence[str]) -> list[Note]:
    """Each .txt is a note, with the .ann or the lab's TSV beside it; any other file is a table."""
    options, paths = ReadOptions(limits=PAGE_LIMITS), list(map(Path, uploads))
    plain = [path for path in paths if path.suffix.lower() in (".txt", ".ann")]
    if len({path.name for path in plain}) < len(plain):
        raise UserError("Two files have the same name; rename one.")
    if sum(path.stat().st_size for path in paths) > 8 * MOST_CHARACTERS:
        raise UserError("These files are too large for the page; tag them with `ade tag`.")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "upload")).mkdir()
        for path in plain:
            shutil.copy(path, folder)
        sources = [path for path in paths if path not in plain]
        if plain and not any(map(files.is_lab_file, sources)):
            sources.insert(0, folder)
        return [note for path in sources for note in files.read_notes(path, options, folder)]


def build(shared: Shared) -> None:
    with gr.Row():
        box = gr.Textbox(
            label="A clinical note or a post",
            placeholder="Paste a note, or upload some.",
            lines=6,
            max_lines=12,
            elem_id="note",
        )
        upload = gr.File(
            label=".txt notes (with brat's .ann to evaluate), or tables",
            file_count="multiple",
            file_types=[*READABLE, ".ann"],
            height=190,
            elem_id="note-upload",
        )
    button = gr.Button("Mark drugs, diseases and effects", variant="primary")
    listing = html(render("notes", shown=[], page=1, pages=1), "notes")
    with gr.Row(visible=False) as panel:
        choice = gr.Radio(_FORMATS, value=".jsonl", label="Download as")
        download = gr.DownloadButton("Download the spans")

    def mark_notes(
        text: str | None,
        uploads: list[str] | None,
        request: gr.Request,
        bar: gr.Progress = gr.Progress(),
    ) -> tuple[Tagged | None, str, gr.Row]:
        gone = shared.gone(request)

        def progress(task: str, done: int, total: int) -> None:
            if gone.is_set():
                raise UserError("The connection was lost, so the notes were not marked; try again.")
            bar(done / (total or 1), "Marking")

        try:
            notes = [Note("pasted", text)] if text and text.strip() else []
            notes += _read(uploads or [])
            if not notes:
                raise UserError("Paste a note or upload some first.")
            if sum(len(note.text) for note in notes) > MOST_CHARACTERS:
                raise UserError(f"The page takes {MOST_CHARACTERS:,} characters; use `ade tag`.")
            found = shared.service.taggers.model().tag(
                [note.post for note in notes], progress=progress
            )
        except UserError as error:
            return None, render("message", text=str(error), error=True), gr.Row(visible=False)
        tagged = Tagged(notes, found)
        return tagged, tagged.page(1), gr.Row(visible=True)

    @shows_errors
    def prepare(tagged: Tagged | None, suffix: str) -> gr.DownloadButton:
        return gr.DownloadButton(
            value=tagged.download(suffix) if tagged else None, interactive=bool(tagged)
        )

    def turn(tagged: Tagged, click: gr.EventData) -> str:
        return tagged.page(int(click.page))

    outputs: list[Any] = [shared.tagged, listing, panel]
    for started in (
        button.click(
            mark_notes, [box, upload], outputs, show_progress_on=listing, **SLOW, **PRIVATE
        ),
        choice.input(lambda: gr.DownloadButton(interactive=False), None, download, **QUIET),
    ):
        started.then(prepare, [shared.tagged, choice], download, **QUIET)
    listing.click(turn, shared.tagged, listing, scroll_to_output=True, **QUIET)

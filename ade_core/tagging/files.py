"""Notes on disk: tables, folders of .txt with or without brat's .ann, and MultiCardioNER's TSV."""

import csv
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ade_core.errors import UserError
from ade_core.paths import staged
from ade_core.spans import Span
from ade_core.tables import ReadOptions, TableFile, open_table, read_table, read_text
from ade_core.tagging.notes import LAB_LABELS, Note, in_order, read_span, span_type, table_notes

LAB_COLUMNS = ("filename", "label", "start_span", "end_span", "text")
_ENTITY = re.compile(r"T\S*\t(\S+) (\d{1,9})(?: \d+;\d+)* (\d{1,9})(?:\t(.*))?")


def _brat_spans(text: str, path: Path) -> list[Span]:
    """A span in several pieces is read as one, from its first start to its last end."""
    spans = []
    for number, line in enumerate(re.split(r"\r\n?|\n", read_text(path)), 1):
        if not line.startswith("T"):
            continue
        where = f"Line {number} of {path.name}"
        if (entity := _ENTITY.fullmatch(line)) is None:
            raise UserError(f"{where} is no brat entity; write it as T1<tab>DRUG 0 7<tab>aspirin.")
        words = None if ";" in line.split("\t")[1] else entity[4]
        fields = {"start": int(entity[2]), "end": int(entity[3]), "label": entity[1], "text": words}
        spans.append(read_span(text, fields, where))
    return spans


def text_files(folder: Path) -> list[Path]:
    files = sorted(p for p in folder.glob("[!.]*") if p.suffix.lower() == ".txt" and p.is_file())
    if not files:
        raise UserError(f"The folder {folder} has no .txt file; put one note in each.")
    return files


def notes_file(path: Path, encoding: str | None = None) -> TableFile:
    """A .txt note, or a folder of them, as a table of `id` and `text`."""
    files = text_files(path) if path.is_dir() else [path]
    rows = [(number, (f.stem, read_text(f, encoding))) for number, f in enumerate(files, 1)]
    return TableFile(path.name, ("id", "text"), len(rows), lambda: rows)


def _marked(name: str, texts: Mapping[str, str], marks: Mapping[str, list[Span]]) -> list[Note]:
    types = in_order(span.label for spans in marks.values() for span in spans)
    return [
        Note(
            key,
            text,
            "",
            tuple(sorted(marks.get(key, ()))),
            types if key in marks else (),
            source=name,
        )
        for key, text in texts.items()
    ]


def is_lab_file(path: Path) -> bool:
    return path.suffix.lower() == ".tsv" and "start_span" in read_text(path).partition("\n")[0]


def read_lab_spans(path: Path) -> dict[str, list[Span]]:
    table, spans = read_table(path, ReadOptions()), defaultdict(list)
    if missing := [name for name in LAB_COLUMNS if table.find(name) is None]:
        raise UserError(
            f"{path.name} has no '{missing[0]}' column; it needs {', '.join(LAB_COLUMNS)}."
        )
    cells = zip(table.row_numbers, *map(table.texts, LAB_COLUMNS), strict=True)
    for number, name, label, start, end, words in cells:
        where = f"Row {number} of {path.name}"
        if not all(re.fullmatch(r"[0-9]{1,9}", edge.strip()) for edge in (start, end)):
            raise UserError(f"{where} has no whole numbers as start_span and end_span; mend them.")
        spans[name.strip()].append(Span(int(start), int(end), span_type(label, where), words))
    return spans


def read_notes(path: Path, options: ReadOptions, texts: Path | None = None) -> list[Note]:
    """`texts` is the folder of notes that the lab's TSV points into; without it, the TSV's own."""
    if path.suffix.lower() == ".txt" and not path.is_dir():
        return table_notes(notes_file(path, options.encoding).whole(), "text")
    if not path.is_dir() and not (path.is_file() and is_lab_file(path)):
        return table_notes(open_table(path, options).whole(), options.text_column)
    folder = path if path.is_dir() else texts or path.parent
    if folder != path and not any(folder.glob("*.txt")):
        raise UserError(f"{path.name} holds no notes; name their folder with --texts.")
    files = {file.stem: file for file in text_files(folder)}
    notes = {key: read_text(file, options.encoding) for key, file in files.items()}
    if folder == path:
        found = (file for key in files if (file := folder / f"{key}.ann").exists())
        marks = {file.stem: _brat_spans(notes[file.stem], file) for file in found}
        return _marked(path.resolve().name, notes, marks)
    marks = {key: [] for key in notes}
    for key, spans in read_lab_spans(path).items():
        if key not in notes:
            raise UserError(f"{path.name} names {key}.txt, which {folder} lacks; add it there.")
        marks[key] = [read_span(notes[key], s.as_json(), f"{key} in {path.name}") for s in spans]
    return _marked(path.stem, notes, marks)


def with_marks(notes: Sequence[Note], found: Sequence[Sequence[Span]]) -> list[Note]:
    return [replace(note, spans=tuple(spans)) for note, spans in zip(notes, found, strict=True)]


def _one_line(span: Span) -> str:
    return re.sub(r"[\r\n\t]", " ", span.text)


def check_names(notes: Sequence[Note]) -> None:
    """brat and the lab's TSV know a note by its file's name."""
    seen = set()
    for note in notes:
        if not re.fullmatch(r"\w[\w .,()+#@-]{0,150}", note.id) or note.id.casefold() in seen:
            raise UserError("A note's id is repeated or is no plain file name; give each its own.")
        seen.add(note.id.casefold())


def write_brat(notes: Sequence[Note], folder: Path) -> None:
    check_names(notes)
    with staged(folder) as draft:
        draft.mkdir()
        for note in notes:
            lines = (
                f"T{number}\t{span.label} {span.start} {span.end}\t{_one_line(span)}\n"
                for number, span in enumerate(note.spans, 1)
            )
            for suffix, content in (("txt", note.text), ("ann", "".join(lines))):
                (draft / f"{note.id}.{suffix}").write_bytes(content.encode(errors="replace"))


def write_lab(notes: Sequence[Note], path: Path) -> None:
    """The lab knows no EFFECT, so those spans are left out."""
    with (
        staged(path) as draft,
        draft.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(LAB_COLUMNS)
        writer.writerows(
            (note.id, LAB_LABELS[span.label], span.start, span.end, span.text)
            for note in notes
            for span in note.spans
            if span.label in LAB_LABELS
        )

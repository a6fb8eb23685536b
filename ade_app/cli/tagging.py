"""`ade tag`, and the tagger's side of `train` and `evaluate`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from ade_app.cli import options as o
from ade_app.cli.terminal import Bars
from ade_core.errors import UserError
from ade_core.paths import check_output

if TYPE_CHECKING:
    from ade_core.spans import Span
    from ade_core.tables import ReadOptions
    from ade_core.tagging.evaluation import SpanEvaluation
    from ade_core.tagging.notes import Note

log = logging.getLogger(__name__)


def tag(
    source: Annotated[
        Path, Argument(metavar="IN", help="A table, a .txt note, or a folder of them.")
    ],
    output: o.Output,
    dialect: Annotated[
        Literal["brat", "multicardioner"] | None,
        Option("--format", help="Write a brat folder, or the lab's TSV."),
    ] = None,
    types: Annotated[
        list[str] | None, Option("--type", help="With --format, keep only this; may be repeated.")
    ] = None,
    model: o.Tagger = None,
    language: o.Language = None,
    verbatim: o.Verbatim = False,
    text_column: Annotated[
        str | None, Option(help="[default: text; with it, a .txt file is read as a table]")
    ] = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    device: o.Device = None,
    exact: o.Exact = False,
) -> None:
    """Mark drugs, diseases and effects. The output has the input's fields, and `spans`."""
    from ade_app.labelling import CHUNK_ROWS, Labeller, labelled_chunks, labelling_work
    from ade_app.workflows import check_language
    from ade_core import tables
    from ade_core.bundle_folder import check_new_folder
    from ade_core.posts import table_posts
    from ade_core.tagging import files
    from ade_core.tagging.bundle import TaggerBundle
    from ade_core.tagging.notes import span_type, table_notes

    check_language(language)
    if types and not dialect:
        raise UserError("--type goes with --format; without it, all types are written.")
    kept = {span_type(name, "--type") for name in types or ()}
    check_new_folder(output) if dialect == "brat" else check_output(output, source)
    column = text_column or "text"
    if source.is_dir() or (source.suffix.lower() == ".txt" and not text_column):
        file = files.notes_file(source, encoding)
    else:
        file = tables.open_table(
            source, tables.ReadOptions(text_column=column, encoding=encoding, sheet=sheet)
        )
    table_posts(next(file.chunks(1)), column)
    if dialect:
        files.check_names(table_notes(file.whole().adding({"spans": [None] * file.length}), column))
    else:
        tables.check_writable(file.chunks(CHUNK_ROWS), output)
    bundle = TaggerBundle.load(model)
    with Bars() as bars, labelling_work(output) as (known, drafts):
        labeller = Labeller(None, bundle, "spans", column, language, device, exact, bars)
        chunks = labelled_chunks(file, labeller, known, bars)
        if dialect:
            notes = [
                replace(note, spans=tuple(s for s in note.spans if s.label in kept or not kept))
                for chunk in chunks
                for note in table_notes(chunk, column)
            ]
            (files.write_brat if dialect == "brat" else files.write_lab)(notes, output)
        else:
            tables.write_chunks(chunks, output, verbatim=verbatim, scratch=drafts)
    log.info("Wrote %s. Notes: %d.", output, file.length)


def read_all(paths: Sequence[Path] | None, options: ReadOptions, texts: Path | None) -> list[Note]:
    from ade_core.tagging.files import read_notes

    return [note for path in paths or () for note in read_notes(path, options, texts)]


def evaluate_tagger(
    notes: list[Note], model: str | None, split: str | None, device: str | None, exact: bool
) -> SpanEvaluation:
    from ade_core.tagging.evaluation import error_examples, evaluate_spans
    from trainer.tagging.data import merged, readable

    wanted = split or ("test" if len({note.split for note in notes}) > 1 else "all")
    notes = readable(merged([note for note in notes if wanted in ("all", note.split)]))
    if not any(note.spans for note in notes):
        where = "" if wanted == "all" else f" in the '{wanted}' split"
        raise UserError(f"No note{where} has a span; add spans, or name a split with --split.")

    from ade_core import Tagger

    with Bars() as bars:
        tagger = Tagger.load(model, device=device, exact=exact, progress=bars)
        found = [each.spans for each in tagger.tag([note.post for note in notes], progress=bars)]
    evaluation = evaluate_spans(notes, found)
    print(evaluation)
    for note, (kind, mark, spans) in error_examples(notes, found):
        marked, given = mark.text if mark else None, [span.text for span in spans]
        print(f"- {kind}, in {note.id}: marked {marked!r}, found {given}")
    return evaluation


def score_predictions(gold: Sequence[Path], predictions: Path) -> None:
    from ade_core.tagging.evaluation import lab_line
    from ade_core.tagging.files import read_lab_spans
    from ade_core.tagging.matching import lab_score

    marked: dict[str, list[Span]] = {}
    for path in gold:
        for name, spans in read_lab_spans(path).items():
            marked.setdefault(name, []).extend(spans)
    print(lab_line(lab_score(marked, read_lab_spans(predictions))))


def lexicon_notes(lexicon: Path | None, unlabelled: Sequence[Note]) -> list[Note]:
    """A lexicon is never complete, but a model must be taught what is no entity too."""
    from ade_core.dictionary import Lexicon, read_pairs
    from ade_core.tagging.notes import in_order

    if lexicon is None:
        return []
    if not unlabelled:
        raise UserError("A lexicon needs notes to mark; give them with --unlabelled.")
    names = Lexicon(read_pairs(lexicon), lexicon.name)
    return [
        replace(n, spans=names.mark(n.text), labelled=in_order(names.labels)) for n in unlabelled
    ]

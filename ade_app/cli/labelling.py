"""`ade label`."""

import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ade_app.cli import options as o
from ade_app.cli.terminal import Bars
from ade_core.errors import UserError
from ade_core.paths import check_output, staged

if TYPE_CHECKING:
    from ade_core.tables import Table

log = logging.getLogger(__name__)


def _targets(source: Path, output: Path) -> dict[Path, str]:
    """Each input file, and its output's name. A folder's files keep theirs."""
    from ade_core.bundle_folder import check_new_folder
    from ade_core.tables.write import WRITABLE

    if not source.is_dir():
        check_output(output, source)
        return {source: output.name}
    check_new_folder(output)
    files = sorted(path for path in source.glob("[!._~]*") if path.suffix.lower() in WRITABLE)
    if not files:
        raise UserError(
            f"The folder {source} holds no table; put {', '.join(WRITABLE)} files in it."
        )
    return {path: path.name for path in files}


def label(
    source: Annotated[
        Path,
        Argument(metavar="IN", help="CSV, TSV, Excel, JSON Lines or Parquet, or a folder of them."),
    ],
    output: o.Output,
    spans: Annotated[
        bool, Option("--spans", help="Also mark drugs, diseases and effects.")
    ] = False,
    submission: Annotated[bool, Option("--submission", help="Write the SMM4H zip.")] = False,
    on_ray: Annotated[bool, Option("--ray", help="Score on Ray: at RAY_ADDRESS, or here.")] = False,
    verbatim: o.Verbatim = False,
    language: o.Language = None,
    model: o.Model = None,
    tagger: o.Tagger = None,
    share: o.Share = None,
    recall: o.Recall = None,
    text_column: o.TextColumn = "text",
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    device: o.Device = None,
    exact: o.Exact = False,
) -> None:
    """Write a table's rows with the answers added. The same command resumes a stopped run."""
    from ade_app.labelling import CHUNK_ROWS, Labeller, counting, labelled_chunks, labelling_work
    from ade_app.workflows import check_language, submission_ids
    from ade_core import tables
    from ade_core.bundle import Bundle
    from ade_core.posts import table_posts
    from ade_core.tagging.bundle import TaggerBundle

    check_language(language)
    targets = _targets(source, output)
    if submission and (output.suffix.lower() != ".zip" or source.is_dir()):
        raise UserError("A submission is one zip file; end the output's name in .zip.")
    reading = tables.ReadOptions(text_column=text_column, encoding=encoding, sheet=sheet)
    files = {path: tables.open_table(path, reading) for path in targets}
    for path, file in files.items():
        table_posts(next(file.chunks(1)), text_column)
        if not submission:
            tables.check_writable(file.chunks(CHUNK_ROWS), Path(targets[path]))
    ids = submission_ids(files[source].whole()) if submission else []
    bundle = Bundle.load(model).for_stream(share=share, recall=recall)
    marker = TaggerBundle.load(tagger) if spans else None

    labels: Counter[object] = Counter()
    with Bars() as bars, labelling_work(output) as (known, drafts), ExitStack() as stack:
        labeller = Labeller(bundle, marker, "ade_spans", text_column, language, device, exact, bars)
        results: Iterable[tuple[Path, Iterable[Table]]]
        if on_ray:
            from ade_app.cluster import label_on_ray

            results = stack.enter_context(closing(label_on_ray(list(files), labeller, reading)))
        else:
            results = (
                (p, labelled_chunks(file, labeller, known, bars)) for p, file in files.items()
            )
        folder = stack.enter_context(staged(output, drafts)) if source.is_dir() else output.parent
        for path, chunks in results:
            counted = counting(chunks, labels)
            if submission:
                verdicts = [int(cell == 1) for t in counted for cell in t.columns["ade_label"]]
                tables.write_submission(ids, verdicts, output)
            else:
                tables.write_chunks(
                    counted, folder / targets[path], verbatim=verbatim, scratch=drafts
                )
    unscored = "unreadable and submitted as 0" if submission else "not scored"
    counts = labels.total(), labels[1], unscored, labels[None]
    log.info("Wrote %s. Rows: %d, ADEs: %d, %s: %d.", output, *counts)

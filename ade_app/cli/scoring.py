"""Commands that use a bundle."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ade_app.cli import options as o
from ade_app.cli.terminal import Bars
from ade_core.errors import UserError
from ade_core.paths import check_output, staged

log = logging.getLogger(__name__)


def app(
    model: o.Model = None,
    host: Annotated[str | None, Option(help="[default: 127.0.0.1]")] = None,
    port: Annotated[int | None, Option(help="[default: the first free one from 7860]")] = None,
    device: o.Device = None,
) -> None:
    """Serve the page."""
    from ade_app.web import serve

    serve(model, device=device, host=host, port=port)


def classify(
    texts: Annotated[list[str], Argument(metavar="TEXT...", help="Each post in quotes.")],
    language: o.Language = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object for each post.")] = False,
    model: o.Model = None,
    share: o.Share = None,
    recall: o.Recall = None,
    device: o.Device = None,
    exact: o.Exact = False,
) -> None:
    """Print one answer for each post."""
    from ade_app.workflows import answer, check_language
    from ade_core.bundle import Bundle

    check_language(language)
    bundle = Bundle.load(model).for_stream(share=share, recall=recall)

    from ade_core import Classifier

    with Bars() as bars:
        classifier = Classifier.load(bundle, device=device, exact=exact, progress=bars)
        predictions = classifier.predict(texts, language=language, progress=bars)
    for p in predictions:
        figures = f"probability {p.probability or 0:.3f}\tthreshold {p.threshold or 0:.3f}"
        words = [p.verdict, figures if p.label is not None else "", p.language, p.note]
        print(json.dumps(answer(p)) if as_json else "\t".join(filter(None, words)))


def label(
    file: Annotated[Path, Argument(help="CSV, TSV, Excel, JSON Lines or Parquet.")],
    output: Annotated[Path, Option("--output", "-o", help="Its extension gives its format.")],
    submission: Annotated[bool, Option("--submission", help="Write the SMM4H zip.")] = False,
    verbatim: Annotated[
        bool, Option("--verbatim", help="Put no apostrophe before a formula in CSV and TSV.")
    ] = False,
    language: o.Language = None,
    model: o.Model = None,
    share: o.Share = None,
    recall: o.Recall = None,
    text_column: o.TextColumn = "text",
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    device: o.Device = None,
    exact: o.Exact = False,
) -> None:
    """Write a table's rows with the answers added."""
    from ade_app.workflows import check_language, submission_ids, with_answers
    from ade_core import tables
    from ade_core.bundle import Bundle
    from ade_core.posts import table_posts

    check_language(language)
    check_output(output, file)
    if submission and output.suffix.lower() != ".zip":
        raise UserError("A submission is a zip file; end the output's name in .zip.")
    reading = tables.ReadOptions(text_column=text_column, encoding=encoding, sheet=sheet)
    table = tables.read_table(file, reading)
    posts = table_posts(table, text_column)
    ids = submission_ids(table) if submission else []
    if not submission:
        tables.check_writable(table, output)
    bundle = Bundle.load(model).for_stream(share=share, recall=recall)

    from ade_core import Classifier

    with Bars() as bars:
        classifier = Classifier.load(bundle, device=device, exact=exact, progress=bars)
        predictions = classifier.predict(posts, language=language, progress=bars)
    labels = [prediction.label for prediction in predictions]
    if submission:
        tables.write_submission(ids, [value or 0 for value in labels], output)
    else:
        tables.write_table(with_answers(table, predictions), output, verbatim=verbatim)
    unscored = "unreadable and submitted as 0" if submission else "not scored"
    counts = len(labels), labels.count(1), labels.count(None)
    log.info("Wrote %s. Rows: %d, ADEs: %d, %s: %d.", output, *counts[:2], unscored, counts[2])


def evaluate(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Tables with text and label.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also write the figures as JSON.")
    ] = None,
    split: o.Split = None,
    model: o.Model = None,
    share: o.Share = None,
    recall: o.Recall = None,
    text_column: o.TextColumn = "text",
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    device: o.Device = None,
    exact: o.Exact = False,
) -> None:
    """Measure a bundle on labelled posts, by language.

    Of a file with several splits, the test rows are used. With --share, the bundle is set for that
    share and the posts are weighted to it.
    """
    from ade_app.workflows import evaluate_bundle, labelled_posts, score_labelled
    from ade_core.bundle import Bundle
    from ade_core.report import write_report
    from ade_core.tables import ReadOptions

    if output:
        check_output(output, *files)
    reading = ReadOptions(text_column=text_column, encoding=encoding, sheet=sheet)
    posts = labelled_posts(files, reading, split, usual="test")
    bundle = Bundle.load(model).for_stream(share=share, recall=recall)
    with Bars() as bars:
        scores = score_labelled(bundle, posts, device=device, exact=exact, progress=bars)
    evaluation = evaluate_bundle(bundle, scores, share)
    print(write_report(evaluation))
    if output:
        with staged(output) as draft:
            draft.write_text(evaluation.model_dump_json(indent=1), encoding="utf-8")

"""Commands that use a bundle."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ade_app.cli import options as o
from ade_app.cli import tagging
from ade_app.cli.terminal import Bars
from ade_core.paths import check_output, staged


def app(
    model: o.Model = None,
    tagger: o.Tagger = None,
    host: Annotated[
        str | None,
        Option(help="Any but loopback needs ADE_PASSWORD for reviewing. [default: 127.0.0.1]"),
    ] = None,
    port: Annotated[int | None, Option(help="[default: the first free one from 7860]")] = None,
    device: o.Device = None,
) -> None:
    """Serve the page."""
    from ade_app.web import serve

    serve(model, tagger, device=device, host=host, port=port)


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


def evaluate(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Tables with text and label, or marked notes.")
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also write the figures as JSON.")
    ] = None,
    spans: Annotated[bool, Option("--spans", help="Measure the tagger, on marked notes.")] = False,
    texts: o.Texts = None,
    predictions: Annotated[
        Path | None, Option(help="Score this MultiCardioNER TSV against the files, with no model.")
    ] = None,
    tagger: o.Tagger = None,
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
    from pydantic import BaseModel

    from ade_app.workflows import evaluate_bundle, labelled_posts, score_labelled
    from ade_core.bundle import Bundle
    from ade_core.bundle_folder import BundleFolder
    from ade_core.report import write_report
    from ade_core.tables import ReadOptions

    if output:
        check_output(output, *files)
    reading = ReadOptions(text_column=text_column, encoding=encoding, sheet=sheet)
    if predictions:
        tagging.score_predictions(files, predictions)
        return
    evaluation: BaseModel
    if model and BundleFolder(model).kind == "tagger":
        spans, tagger = True, model
    if spans:
        notes = tagging.read_all(files, reading, texts)
        evaluation = tagging.evaluate_tagger(notes, tagger, split, device, exact)
    else:
        posts = labelled_posts(files, reading, split, usual="test")
        bundle = Bundle.load(model).for_stream(share=share, recall=recall)
        with Bars() as bars:
            scores = score_labelled(bundle, posts, device=device, exact=exact, progress=bars)
        evaluation = evaluate_bundle(bundle, scores, share)
        print(write_report(evaluation))
    if output:
        with staged(output) as draft:
            draft.write_text(evaluation.model_dump_json(indent=1), encoding="utf-8")

"""Commands that make a bundle, or data for one."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ade_app.cli import options as o
from ade_app.cli.terminal import Bars
from ade_core.paths import check_output

log = logging.getLogger(__name__)

NewBundle = Annotated[Path, Option("--output", "-o", help="A new folder for the bundle.")]


def _given(**values: object) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}


def train(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Tables with text and label.")],
    output: NewBundle,
    recipe: Annotated[str, Option(help="default, paper, or a TOML file.")] = "default",
    dev: Annotated[
        list[Path] | None, Option(help="Dev posts; may be repeated. [default: split off]")
    ] = None,
    adapt: Annotated[
        list[Path] | None, Option(help="Posts for stage 1, less like the target; may be repeated.")
    ] = None,
    backbone: Annotated[str | None, Option(help="Instead of the recipe's encoder.")] = None,
    seed: Annotated[int | None, Option(help="Instead of the recipe's seed.")] = None,
    share: o.Share = None,
    about: Annotated[
        Path | None,
        Option(
            exists=True, dir_okay=False, help="Markdown on the data and its terms, for the card."
        ),
    ] = None,
    text_column: o.TextColumn = "text",
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    device: o.Device = None,
) -> None:
    """Train a fold ensemble. The same command resumes a run that was stopped."""
    from ade_core.bundle_folder import check_new_folder
    from ade_core.report import write_report
    from ade_core.tables import ReadOptions
    from trainer.data import load_data
    from trainer.recipe import load_recipe

    check_new_folder(output)
    changes = _given(seed=seed, model=_given(backbone=backbone), calibration=_given(share=share))
    settings = load_recipe(recipe, changes)
    reading = ReadOptions(text_column=text_column, encoding=encoding, sheet=sheet)
    data = load_data(
        files, settings, dev_files=dev or (), adaptation_files=adapt or (), options=reading
    )
    words = about.read_text(encoding="utf-8-sig", errors="replace") if about else ""

    from trainer import stages

    with Bars() as bars:
        bundle = stages.train(data, settings, output, about=words, device=device, progress=bars)
    print(write_report(bundle.evaluation))
    log.info("Wrote %s. See it with: ade app --model %s", output, output)


def calibrate(
    output: NewBundle,
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE...]", help="Labelled posts. [default: the bundle's dev scores]"),
    ] = None,
    model: o.Model = None,
    share: o.Share = None,
    recall: o.Recall = None,
    thresholds: Annotated[
        Literal["global", "language"] | None, Option(help="One threshold, or one a language.")
    ] = None,
    split: o.Split = None,
    text_column: o.TextColumn = "text",
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    device: o.Device = None,
    exact: o.Exact = False,
) -> None:
    """Copy a bundle with new probabilities and thresholds.

    With files and no --share, the share of ADEs is theirs. Of a file with several splits, the dev
    rows are used.
    """
    from ade_app.workflows import labelled_posts, score_labelled
    from ade_core.bundle import Bundle
    from ade_core.bundle_folder import check_new_folder
    from ade_core.calibration import require_both_labels
    from ade_core.report import write_report
    from ade_core.tables import ReadOptions

    check_new_folder(output)
    changes = _given(share=share, recall=recall, thresholds=thresholds)
    bundle = Bundle.load(model).recalibrated(None, **changes)
    if files:
        reading = ReadOptions(text_column=text_column, encoding=encoding, sheet=sheet)
        posts = labelled_posts(files, reading, split, usual="dev")
        require_both_labels(post.label for post in posts)
        with Bars() as bars:
            scores = score_labelled(bundle, posts, device=device, exact=exact, progress=bars)
        bundle = bundle.recalibrated(scores, share=share)
    bundle.save(output)
    print(write_report(bundle.evaluation))
    log.info("Wrote %s.", output)


def translate(
    file: Annotated[Path, Argument(help="A table with text and label.")],
    output: Annotated[Path, Option("--output", "-o", help="Its extension gives its format.")],
    to: Annotated[list[str], Option(help="A language to translate into; may be repeated.")],
    model: Annotated[str, Option(help="A translation model's folder or Hub id.")],
    language: o.Language = None,
    text_column: o.TextColumn = "text",
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    device: o.Device = None,
) -> None:
    """Translate labelled posts, for `train --adapt`. The same command resumes a stopped run."""
    from ade_app.workflows import check_language
    from ade_core import tables

    for name in (language, *to):
        check_language(name)
    check_output(output, file)
    reading = tables.ReadOptions(text_column=text_column, encoding=encoding, sheet=sheet)
    table = tables.read_table(file, reading)
    tables.check_writable(table, output)

    from trainer.translation import translate_table

    with Bars() as bars:
        rows = translate_table(
            table,
            output,
            targets=to,
            model=model,
            text_column=text_column,
            language=language,
            device=device,
            progress=bars,
        )
    log.info("Wrote %s. Rows: %d.", output, rows)

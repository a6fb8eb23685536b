"""Commands that make a bundle, or data for one."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ade_app.cli import options as o
from ade_app.cli.tagging import lexicon_notes, read_all
from ade_app.cli.terminal import Bars
from ade_core.errors import UserError
from ade_core.paths import check_output

log = logging.getLogger(__name__)

NewBundle = Annotated[Path, Option("--output", "-o", help="A new folder for the bundle.")]


def _given(**values: object) -> dict[str, object]:
    return {name: value for name, value in values.items() if value is not None}


def train(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Tables with text and label, or marked notes.")
    ],
    output: NewBundle,
    recipe: Annotated[
        str, Option(help="default, paper, tagger, tagger-paper, or a TOML file.")
    ] = "default",
    dev: Annotated[
        list[Path] | None, Option(help="Dev posts; may be repeated. [default: split off]")
    ] = None,
    adapt: Annotated[
        list[Path] | None, Option(help="Data less like the target, learnt first; may be repeated.")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, Option(help="For a tagger: plain notes, for masked words and --lexicon.")
    ] = None,
    lexicon: Annotated[Path | None, Option(help="For a tagger: names and their types.")] = None,
    start: Annotated[str | None, Option(help="A bundle to continue from.")] = None,
    texts: o.Texts = None,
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
    """Train a classifier or a tagger. The same command resumes a run that was stopped."""
    from ade_core.bundle_folder import check_new_folder
    from ade_core.report import write_report
    from ade_core.tables import ReadOptions, read_text
    from trainer.recipe import is_for_tagger, load_recipe, load_tagger_recipe

    check_new_folder(output)
    changes = _given(seed=seed, start=start, model=_given(backbone=backbone))
    reading = ReadOptions(text_column=text_column, encoding=encoding, sheet=sheet)
    words = read_text(about) if about else ""
    if is_for_tagger(recipe):
        from trainer.tagging.data import arrange

        if share:
            raise UserError("--share is for a classifier; leave it out.")
        plan = load_tagger_recipe(recipe, changes)
        target, held, general, plain = (
            read_all(p, reading, texts) for p in (files, dev, adapt, unlabelled)
        )
        extra = lexicon_notes(lexicon, plain)
        notes = arrange(target, plan, dev=held, general=general, by_lexicon=extra, unlabelled=plain)

        from trainer.tagging.stages import train_tagger

        with Bars() as bars:
            print(
                train_tagger(
                    notes, plan, output, about=words, device=device, progress=bars
                ).evaluation
            )
    else:
        from trainer.data import load_data

        if unlabelled or lexicon or texts:
            raise UserError("One of these options is for a tagger; add --recipe tagger.")
        settings = load_recipe(recipe, changes, {"calibration": _given(share=share)})
        data = load_data(
            files, settings, dev_files=dev or (), adaptation_files=adapt or (), options=reading
        )

        from trainer import stages

        with Bars() as bars:
            bundle = stages.train(data, settings, output, about=words, device=device, progress=bars)
        print(write_report(bundle.evaluation))
    log.info("Wrote %s. To use it: ade models activate %s", output, output)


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
            scores = score_labelled(
                bundle, posts, device=device, exact=exact, progress=bars, every_fold=True
            )
        bundle = bundle.recalibrated(scores, share=share)
    bundle.save(output)
    print(write_report(bundle.evaluation))
    log.info("Wrote %s.", output)


def translate(
    file: Annotated[Path, Argument(help="A table with text and label.")],
    output: o.Output,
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
    tables.check_writable([table], output)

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

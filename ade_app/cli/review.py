"""`ade review`: the store."""

import logging
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option, confirm

from ade_app.cli import options as o
from ade_app.cli.terminal import Bars
from ade_core.paths import check_output

log = logging.getLogger(__name__)

Dialect = Annotated[
    Literal["label-studio", "doccano"] | None, Option("--format", help="Another tool's dialect.")
]


def add(
    file: Annotated[Path, Argument(help="A table of posts.")],
    double: Annotated[bool, Option("--double", help="Give each post to two reviewers.")] = False,
    blind: Annotated[
        bool, Option("--blind", help="Also hide the model's answer from them.")
    ] = False,
    model: o.Model = None,
    text_column: o.TextColumn = "text",
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    device: o.Device = None,
) -> None:
    """Score a file's posts and put them in the review queues."""
    from ade_app.reviewing import queue_posts
    from ade_core.posts import table_posts
    from ade_core.tables import ReadOptions, read_table
    from storage.database import Database

    table = read_table(file, ReadOptions(text_column=text_column, encoding=encoding, sheet=sheet))
    posts = table_posts(table, text_column, labelled=table.find("label") is not None)
    database = Database()

    from ade_core import Classifier

    with Bars() as bars:
        classifier = Classifier.load(model, device=device, progress=bars)
        scored = posts, classifier.predict(posts, progress=bars), classifier.bundle
        print(queue_posts(database, file.name, *scored, double=double, blind=blind, progress=bars))


def import_(
    file: Annotated[Path, Argument(help="A table with text and label.")],
    reviewer: Annotated[str, Option(help="Whose reviews these are.")],
    dialect: Dialect = None,
    text_column: o.TextColumn = "text",
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
) -> None:
    """Take a file's labels as one person's reviews. Importing it again adds nothing."""
    from ade_app.reviewing import import_reviews
    from ade_core.tables import ReadOptions
    from storage.database import Database

    options = ReadOptions(text_column=text_column, encoding=encoding, sheet=sheet)
    with Bars() as bars:
        print(
            import_reviews(
                Database(), file, reviewer, dialect=dialect, options=options, progress=bars
            )
        )


def export(
    output: o.Output,
    dialect: Dialect = None,
    mask: Annotated[
        bool, Option("--mask", help="Star out e-mail addresses, phone numbers, handles and links.")
    ] = False,
    verbatim: o.Verbatim = False,
) -> None:
    """Write one row for each settled post. Those never trained on have the split `test`."""
    from ade_app.reviewing import export_reviews
    from storage.database import Database

    database = Database()
    check_output(output, database.path)
    count = export_reviews(database, output, dialect=dialect, mask=mask, verbatim=verbatim)
    log.info("Wrote %s. Settled posts: %d.", output, count)


def backup(
    output: Annotated[
        Path | None, Option("--output", "-o", help="[default: reviews-DATE-TIME.db, here]")
    ] = None,
) -> None:
    """Copy the database, also while the page is in use."""
    from datetime import datetime

    from storage.database import Database

    output = output or Path(f"reviews-{datetime.now():%Y%m%d-%H%M%S}.db")
    Database().backup(output)
    print(output)


def list_() -> None:
    """List the stored batches."""
    from ade_core.report import markdown_table
    from storage.contents import batches
    from storage.database import Database

    database = Database()
    rows = (
        (
            batch.id,
            batch.name,
            batch.at[:10],
            sum(t.posts for t in own),
            sum(t.waiting for t in own),
        )
        for batch, own in batches(database)
    )
    log.info("In %s:", database.path)
    print(markdown_table(("Batch", "Name", "Added", "Posts", "Waiting"), rows))


def delete(
    batch: Annotated[int | None, Option(max=2**62, help="Its number in `ade review list`.")] = None,
    post: Annotated[int | None, Option(max=2**62, help="Its number on the page.")] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Delete a batch or a post with its reviews, leaving no trace of the text in the database."""
    from storage.contents import delete_batch, delete_post
    from storage.database import Database

    if (batch is None) == (post is None):
        raise BadParameter("give either --batch or --post.")
    if not yes:
        confirm("Delete it for good, with its reviews?", abort=True, err=True)
    if post is not None:
        delete_post(Database(), post)
    log.info("Posts deleted: %d.", 1 if batch is None else delete_batch(Database(), batch))


def rescore(model: o.Model = None, device: o.Device = None) -> None:
    """Score the unreviewed posts with the active model, which reorders the queues."""
    from ade_app import reviewing
    from ade_core import Classifier
    from storage.database import Database

    with Bars() as bars:
        classifier = Classifier.load(model, device=device, progress=bars)
        log.info("Posts scored: %d.", reviewing.rescore(Database(), classifier, bars))

"""The `ade` command. Each command imports what it needs, so that help and refusals are quick."""

import gc
import io
import logging
import sys
from collections.abc import Callable
from typing import Any

import typer

from ade_app.cli import labelling, models, review, scoring, tagging, training
from ade_app.cli.terminal import Notices
from ade_core.errors import UserError


def _commands(*functions: Callable[..., None], **settings: Any) -> typer.Typer:
    # A pretty traceback can print local variables, and so posts.
    group = typer.Typer(
        add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False, **settings
    )
    for function in functions:
        group.command(function.__name__.rstrip("_"))(function)
    return group


app = _commands(
    *(scoring.app, scoring.classify, labelling.label, tagging.tag, scoring.evaluate),
    *(training.calibrate, training.train, training.translate, models.retrain, models.deploy),
    help="Find adverse drug events (ADEs) in what patients write, in any language.",
    no_args_is_help=True,
)
app.add_typer(
    _commands(
        review.add,
        review.import_,
        review.export,
        review.backup,
        review.list_,
        review.delete,
        review.rescore,
    ),
    name="review",
    help="Put posts and reviews into the store, and take them out.",
    no_args_is_help=True,
)
app.add_typer(
    _commands(models.list_, models.activate, models.back, models.push),
    name="models",
    callback=models.listing,
    invoke_without_command=True,
)


def main() -> None:
    # The libraries make a million lasting objects. Searching them for garbage again and again
    # would cost over a second at the start.
    gc.set_threshold(20_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A report must not be lost to a terminal that lacks one of its characters.
        sys.stdout.reconfigure(errors="replace")
    for package in ("ade_app", "ade_core", "trainer"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [Notices()], False
        logger.setLevel(logging.INFO)
    try:
        app(prog_name="ade")
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)

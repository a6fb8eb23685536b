"""The `ade` command. Each command imports what it needs, so that help and refusals are quick."""

import io
import logging
import sys

import typer

from ade_app.cli import scoring, training
from ade_app.cli.terminal import Notices
from ade_core.errors import UserError

app = typer.Typer(
    help="Find adverse drug events (ADEs) in what patients write, in any language.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # A pretty traceback can print local variables, and so posts.
    pretty_exceptions_enable=False,
)
for command in (
    *(scoring.app, scoring.classify, scoring.label, scoring.evaluate),
    *(training.calibrate, training.train, training.translate),
):
    app.command()(command)


def main() -> None:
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

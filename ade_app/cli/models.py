"""Commands that retrain, choose and publish models."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Context, Option

from ade_app.cli import options as o
from ade_app.cli.terminal import Bars

if TYPE_CHECKING:
    from ade_app.retraining import Kept

log = logging.getLogger(__name__)

Kind = Annotated[Literal["classifier", "tagger"], Option(help="Which of the two is meant.")]
Public = Annotated[bool, Option("--public", help="Let everyone see it. [default: private]")]


def _describe(model: Kept) -> str:
    from ade_core.comparison import COLUMNS
    from ade_core.report import markdown_table

    if model.comparison is None:
        return f"{model.name} has not been compared with another."
    table = markdown_table(COLUMNS, model.comparison.rows)
    return f"{model.name}, a {model.kind}. {model.comparison.verdict}\n\n{table}\n"


def retrain(model: o.Model = None, tagger: o.Tagger = None, device: o.Device = None) -> None:
    """Learn from the settled reviews, and compare the new model with the old on held-out ones."""
    from ade_app.retraining import retrain_models
    from ade_core.bundle import Bundle
    from ade_core.home import active_bundle
    from ade_core.hub import fetch_bundle
    from storage.database import Database

    bundles = Bundle.load(model), fetch_bundle(tagger or active_bundle("tagger"))
    with Bars() as bars:
        made = retrain_models(Database(), *bundles, device=device, progress=bars)
    for new in made:
        print(_describe(new))
        log.info("To use it: ade models activate %s", new.name)


def list_() -> None:
    """List the models."""
    from ade_app.retraining import kept_models
    from ade_core.report import markdown_table

    rows = (
        (m.name, m.kind, "active" if m.active else "", m.comparison.verdict if m.comparison else "")
        for m in kept_models()
    )
    print(markdown_table(("Name", "Kind", "State", "Comparison"), rows))


def listing(context: Context) -> None:
    """List, activate and publish models."""
    if context.invoked_subcommand is None:
        list_()


def activate(
    name: Annotated[str, Argument(help="A name from the list, a bundle's folder, or a Hub id.")],
    kind: Annotated[Literal["classifier", "tagger"], Option(help="For `shipped`.")] = "classifier",
) -> None:
    """Make a model the one that commands and the page use."""
    from ade_app import retraining

    print("The active {} is {}.".format(*retraining.activate(name, kind)))


def back(kind: Kind = "classifier") -> None:
    """Go back to the model that was active before."""
    from ade_core.home import set_active

    print(f"The active {kind} is {set_active(kind, None)}.")


def _folder(name: str, kind: str) -> Path:
    from ade_core import home
    from ade_core.hub import fetch_bundle

    kept = name in (home.SHIPPED, *home.kept_bundles())
    return home.bundle_path(name, kind) if kept else fetch_bundle(name)


def push(
    repository: Annotated[str, Argument(metavar="OWNER/NAME")],
    model: Annotated[
        str | None, Option(help="A name from the list, or a folder. [default: the active one]")
    ] = None,
    kind: Kind = "classifier",
    public: Public = False,
) -> None:
    """Publish a bundle with its card on the Hub. It holds weights and scores, never a post."""
    from ade_app import publishing
    from ade_core.home import activations

    publishing.check_id(repository)
    print(publishing.push(_folder(model or activations(kind)[-1], kind), repository, public=public))


def deploy(
    space: Annotated[str, Argument(metavar="OWNER/NAME")],
    hardware: Annotated[
        Literal["cpu", "zerogpu"], Option(help="Free accounts get zerogpu.")
    ] = "cpu",
    public: Public = False,
    reviewer: Annotated[
        list[str] | None, Option(help="A Hub user who may review; may be repeated. [default: you]")
    ] = None,
    storage: Annotated[bool, Option(help="Keep reviews in a private bucket.")] = True,
    model: Annotated[str, Option(help="A classifier to send, by name or folder.")] = "shipped",
    tagger: Annotated[str, Option(help="A tagger to send, by name or folder.")] = "shipped",
    dry_run: Annotated[bool, Option("--dry-run", help="List what would go; send nothing.")] = False,
) -> None:
    """Create or update a Hugging Face Space. No review goes, and no model of yours unless named."""
    from ade_app import publishing

    publishing.check_id(space)
    plan = publishing.Deployment(space, hardware, public, reviewer or (), storage)
    files = publishing.space_files(
        hardware, _folder(model, "classifier"), _folder(tagger, "tagger")
    )
    if not dry_run:
        print(publishing.deploy(plan, files))
        return
    print("\n".join(files))
    kept = f"in the private bucket {plan.bucket}" if storage else "only until it restarts"
    seen = "public" if public else "private"
    log.info(
        "These would go to the %s Space %s on %s, with reviews kept %s.",
        seen,
        space,
        hardware,
        kept,
    )

"""Retraining, comparing and choosing models."""

from typing import Literal

from fastapi import APIRouter

from ade_app.retraining import activate, kept_models, retrain_models
from ade_app.reviewing import rescore
from ade_app.web.render import render
from ade_app.web.review.context import App, Asked
from ade_core import home
from ade_core.comparison import COLUMNS
from ade_core.errors import UserError
from ade_core.progress import Progress

router = APIRouter()


class Chosen(Asked):
    kind: Literal["classifier", "tagger"]
    name: str = ""


@router.post("/models")
def show_models(service: App) -> str:
    slots = {"classifier": service.classifiers.folder, "tagger": service.taggers.folder}
    return render(
        "review/models",
        job=service.background.state,
        models=[
            (m, slots[m.kind] == home.bundle_path(m.name, m.kind)) for m in kept_models()[::-1]
        ],
        in_use={
            kind: (
                home.SHIPPED if folder == home.bundle_path(home.SHIPPED, kind) else folder.name,
                len(home.activations(kind)) > 1,
            )
            for kind, folder in slots.items()
        },
        columns=COLUMNS,
    )


@router.post("/retrain")
def retrain(service: App) -> str:
    def work(progress: Progress) -> str:
        bundles = service.classifiers.bundle, service.taggers.folder
        made = retrain_models(service.database, *bundles, device=service.device, progress=progress)
        return f"Made {' and '.join(m.name for m in made)}. Compare below, then choose."

    service.background.start(work)
    return show_models(service)


@router.post("/rescore")
def score_again(service: App) -> str:
    def work(progress: Progress) -> str:
        return (
            f"Scored {rescore(service.database, service.classifier(), progress):,} waiting posts."
        )

    service.background.start(work)
    return show_models(service)


@router.post("/cancel")
def cancel(service: App) -> str:
    service.background.cancel()
    return show_models(service)


@router.post("/activate")
def make_active(asked: Chosen, service: App) -> str:
    # Only kept bundles: a folder or a Hub id is for the command line to name.
    if asked.name not in (home.SHIPPED, *home.kept_bundles()):
        raise UserError("There is no such model; open the list again.")
    activate(asked.name, asked.kind)
    service.start()
    return show_models(service)


@router.post("/back")
def go_back(asked: Chosen, service: App) -> str:
    home.set_active(asked.kind, None)
    service.start()
    return show_models(service)

"""A tagger's whole training run: its stages in order, and the bundle."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import torch

from ade_core.bundle_folder import check_new_folder, checksum
from ade_core.device import pick_device
from ade_core.errors import UserError
from ade_core.hub import fetch_backbone
from ade_core.language import UNKNOWN, language_name
from ade_core.manifest import FORMAT
from ade_core.network import Weights, fitting_weights, snapshot, stored
from ade_core.progress import Progress, silent
from ade_core.tagger import Tagger
from ade_core.tagging.bundle import (
    ALL_LANGUAGES,
    TaggerBundle,
    TaggerManifest,
    TaggerTraining,
    tagger_weights,
)
from ade_core.tagging.evaluation import evaluate_spans, profile
from ade_core.tagging.network import TagNetwork
from trainer.loop import Job, Task, run_job
from trainer.recipe import Schedule, TaggerRecipe
from trainer.tagging.data import NoteData
from trainer.tagging.tasks import Guessing, Marking
from trainer.work import work_folder

log = logging.getLogger(__name__)


def _stages(
    network: TagNetwork, data: NoteData, recipe: TaggerRecipe
) -> Iterator[tuple[str, Schedule, Task]]:
    if recipe.masked_words and data.unlabelled:
        yield "Masked words", recipe.masked_words, Guessing(network, data.unlabelled)
    for name, stage, notes in (
        ("Lexicon", recipe.lexicon, data.by_lexicon),
        ("General corpus", recipe.general, data.general),
        ("Target corpus", recipe.target, data.target),
    ):
        if stage and notes:
            yield name, stage, Marking(network, notes, data.dev, recipe)
        elif notes:
            log.warning("%s: the recipe has no such stage, so its notes are not used.", name)


def _parts(data: NoteData, recipe: TaggerRecipe) -> dict[str, NoteData]:
    """The data of each model, that of the commonest language first."""
    if not recipe.per_language:
        return {ALL_LANGUAGES: data}
    counts = Counter(note.language for note in data.target)
    parts = {language: data.only(language) for language, _ in counts.most_common()}
    for language, part in parts.items():
        if not any(note.spans for note in part.dev):
            raise UserError(
                f"A model for each language needs dev notes with spans in "
                f"{language_name(language)}; add some, or set per_language = false."
            )
    return parts


def train_tagger(
    data: NoteData,
    recipe: TaggerRecipe,
    output: Path,
    *,
    about: str = "",
    device: str | None = None,
    progress: Progress = silent,
) -> TaggerBundle:
    """Train a bundle into the new folder `output`. The same call resumes a run that was killed."""
    check_new_folder(output)
    output, parts = output.resolve(), _parts(data, recipe)
    earlier = TaggerBundle.load(recipe.start) if recipe.start else None
    kept = earlier.manifest.models if earlier and recipe.per_language else []
    model = earlier.manifest.model if earlier else recipe.model
    backbone = fetch_backbone(model.backbone, progress)
    if Path(model.backbone).is_dir():
        model = model.model_copy(update={"backbone": str(backbone)})
    chosen = pick_device(device, fp16=recipe.optimiser.fp16)
    torch.manual_seed(recipe.seed)
    network = TagNetwork(backbone, model, chosen)
    fresh = snapshot(network.trainable())
    log.info("Training on %s with %d notes.", chosen, len(data.marked))

    def first_weights(name: str) -> Weights:
        if earlier is None:
            return fresh
        known = earlier.manifest.models
        file = earlier.weights[tagger_weights(name if name in known else known[0])]
        return fitting_weights([file], fresh)[0]

    with work_folder(output, recipe, data) as work:
        # An earlier tagger's models for other languages come along as they are.
        files = {f: earlier.weights[f] for f in map(tagger_weights, kept) if earlier}
        dev_f1: dict[str, list[float]] = {}
        restarts = 0
        for name, part in parts.items():
            weights = first_weights(name)
            for title, stage, task in _stages(network, part, recipe):
                title += "" if name == ALL_LANGUAGES else f", {language_name(name)}"
                job = Job(title, len(dev_f1), stage, task, weights)
                outcome = run_job(job, recipe, work, progress)
                weights, dev_f1[title] = outcome.weights, outcome.dev_f1
                restarts += outcome.attempt
            files[tagger_weights(name)] = stored(weights)
        if not dev_f1:
            raise UserError("The recipe has no stage for these notes; add a [target] table to it.")
        known = earlier.manifest.languages if earlier else []
        manifest = TaggerManifest(
            format=FORMAT,
            kind="tagger",
            name=output.name,
            model=model,
            languages=sorted({*known, *(note.language for note in data.marked)} - {UNKNOWN}),
            models=list(dict.fromkeys([*kept, *parts])),
            checksums={file: checksum(content) for file, content in files.items()},
            training=TaggerTraining(
                recipe=recipe.model_dump(mode="json", exclude={"start"}),
                device=str(chosen),
                sources=data.sources,
                dev_f1=dev_f1,
                restarts=restarts,
                about=about,
                profile=profile([*data.target, *data.dev, *data.test]),
            ),
        )
        tagger = Tagger(manifest, files, pick_device(device))
        found = tagger.tag([note.post for note in data.dev], progress=progress)
        bundle = TaggerBundle(manifest, files, evaluate_spans(data.dev, [f.spans for f in found]))
        bundle.save(output)
    return bundle

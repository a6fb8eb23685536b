"""A whole training run: stage 1, the folds of stage 2, calibration, and the bundle."""

import logging
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load

from ade_core.bundle import Bundle
from ade_core.bundle_folder import check_new_folder, checksum
from ade_core.device import pick_device
from ade_core.encoder.backbone import count_layers
from ade_core.ensemble import Ensemble
from ade_core.errors import UserError
from ade_core.exits import measured_rules
from ade_core.hub import fetch_backbone
from ade_core.language import UNKNOWN
from ade_core.manifest import FORMAT, SHARED_WEIGHTS, Manifest, Training, fold_weights
from ade_core.network import Network, Weights, snapshot, stored
from ade_core.posts import Post, subset_of, with_language
from ade_core.progress import Progress, silent
from ade_core.scores import Scores
from ade_core.windows import Reader
from trainer.augment import join_posts
from trainer.data import Data
from trainer.examples import Classifying, Example, Trunk, make_examples
from trainer.loop import Job, Outcome, run_job
from trainer.recipe import Recipe
from trainer.splits import apart_from, divide
from trainer.work import work_folder

log = logging.getLogger(__name__)
_POSTS_FOR_EXITS = 600  # dev posts that are not flagged, beside all that are


def stage1_posts(data: Data, recipe: Recipe) -> list[Post]:
    posts = data.adaptation + (data.train if recipe.stage1.posts == "all" else [])
    return posts + join_posts(posts, round(len(posts) * recipe.data.joined), recipe.seed)


def fold_posts(data: Data, recipe: Recipe) -> list[list[Post]]:
    """What each fold trains on: all parts but its own, and a replayed sample of stage 1."""
    rng, stage = random.Random(recipe.seed), recipe.stage2

    def sample(posts: Sequence[Post], most: int) -> list[Post]:
        return rng.sample(posts, most) if most < len(posts) else list(posts)

    posts = sample(data.train, stage.max_posts or len(data.train))
    replayed = sample(data.adaptation, round(len(posts) * stage.replay))
    parts = divide(posts, [1 / recipe.folds] * recipe.folds, recipe.seed)
    folds = []
    for fold in range(recipe.folds):
        held = [
            p for p, part in zip(posts, parts, strict=True) if part == fold and recipe.folds > 1
        ]
        kept = apart_from(posts + replayed, held)
        if len({post.label for post in kept}) < 2:
            raise UserError(
                f"Fold {fold + 1} would have one class only; add posts of both labels, in more "
                "groups, or lower the recipe's folds."
            )
        folds.append(kept + join_posts(kept, round(len(kept) * recipe.data.joined), recipe.seed))
    return folds


def _earlier_weights(network: Network, bundle: Bundle, languages: list[str]) -> Weights:
    """A bundle's shared weights and first fold. Exits that it lacks stay as they were drawn."""
    manifest, ours = bundle.manifest, snapshot(network.above(network.layers.bare))
    theirs = load(bundle.weights[SHARED_WEIGHTS]) | load(bundle.weights[fold_weights(0)])
    settings = "backbone", "pooling", "lora_targets", "lora_rank", "lora_alpha", "language_width"
    differing = [n for n in settings if getattr(manifest.model, n) != getattr(network.settings, n)]
    if (manifest.layers.bare, manifest.layers.total) != (network.layers.bare, network.layers.total):
        differing.append("depth or stage1.trunk")
    if manifest.model.language_width and manifest.languages != languages:
        differing.append("languages")
    if differing:
        raise UserError(
            f"The bundle to start from has another {differing[0]}; use its recipe, or drop 'start'."
        )
    return {name: theirs.get(name, drawn) for name, drawn in ours.items()}


def _run_stages(
    network: Network,
    reader: Reader,
    jobs: Sequence[list[Post]],
    dev_posts: list[Post],
    recipe: Recipe,
    earlier: Weights | None,
    work: Path,
    progress: Progress,
) -> tuple[dict[str, Outcome], dict[str, Weights]]:
    def examples(posts: list[Post]) -> list[Example]:
        return make_examples(posts, reader, recipe.data)

    dev, layers = examples(dev_posts), network.layers
    first, *folds = jobs
    outcomes = {}
    if first:
        task = Classifying(Trunk(network, layers.bare), examples(first), dev, recipe, recipe.stage1)
        job = Job("Stage 1", 0, recipe.stage1, task, earlier)
        outcomes[job.name] = run_job(job, recipe, work, progress)
        del task, job  # and with them the trunk's output
        network.put(outcomes["Stage 1"].weights)
    else:
        log.info("Stage 1 is skipped, as no adaptation posts were given (--adapt).")
    start = snapshot(network.above(layers.shared)) if first else None
    own = network.above(layers.shared)
    shared = snapshot({n: w for n, w in network.above(layers.bare).items() if n not in own})
    weights, trunk = {SHARED_WEIGHTS: shared}, Trunk(network, layers.shared)
    for fold, posts in enumerate(folds):
        task = Classifying(trunk, examples(posts), dev, recipe, recipe.stage2)
        job = Job(f"Fold {fold + 1} of {len(folds)}", fold + 1, recipe.stage2, task, start)
        outcomes[job.name] = run_job(job, recipe, work, progress)
        weights[fold_weights(fold)] = outcomes[job.name].weights
    return outcomes, weights


def _dev_scores(
    ensemble: Ensemble, dev: list[Post], ready: list[Post], progress: Progress
) -> Scores:
    """By every fold. `ready` holds the same posts with their languages as codes."""
    odds = ensemble.odds(ready, None, progress)
    return Scores(
        fold_odds=odds.by_fold.round(4),
        labels=np.array([post.label for post in dev]),
        languages=np.array([post.language for post in ready]),
        subsets=np.array([subset_of(p, r.language) for p, r in zip(dev, ready, strict=True)]),
    )


def with_exit_rules(bundle: Bundle, ensemble: Ensemble, dev: Sequence[Post]) -> Bundle:
    """`dev` holds the posts of the bundle's dev scores."""
    deciding = bundle.calibration.deciding_odds(bundle.dev_scores.languages)
    odds, temperature = bundle.dev_scores.odds, bundle.calibration.overall.temperature
    others = np.random.default_rng(0).permutation(np.flatnonzero(odds < deciding))
    rows = [*np.flatnonzero(odds >= deciding).tolist(), *others[:_POSTS_FOR_EXITS].tolist()]
    estimates = ensemble.exit_odds([dev[row] for row in rows])
    rules = {"exit_rules": measured_rules(estimates, odds[rows], deciding[rows], temperature)}
    return replace(bundle, manifest=bundle.manifest.model_copy(update=rules))


def train(
    data: Data,
    recipe: Recipe,
    output: Path,
    *,
    about: str = "",
    device: str | None = None,
    progress: Progress = silent,
) -> Bundle:
    """Train a bundle into the new folder `output`. The same call resumes a run that was killed."""
    check_new_folder(output)
    output = output.resolve()
    for notice in data.notices:
        log.warning(notice)
    jobs = [stage1_posts(data, recipe), *fold_posts(data, recipe)]
    if recipe.start and not jobs[0]:
        raise UserError("The recipe's 'start' is for stage 1, which has no posts; give --adapt.")
    started = Bundle.load(recipe.start) if recipe.start else None
    chosen = pick_device(device, fp16=recipe.optimiser.fp16)
    backbone = fetch_backbone(recipe.model.backbone, progress)
    model = recipe.model
    if Path(model.backbone).is_dir():
        model = model.model_copy(update={"backbone": str(backbone)})
    layers = recipe.layers(count_layers(backbone))
    languages = sorted({post.language for post in data.train + data.adaptation} - {UNKNOWN})
    torch.manual_seed(recipe.seed)
    network, reader = Network(backbone, model, layers, languages, chosen), Reader(backbone, model)
    earlier = _earlier_weights(network, started, languages) if started else None
    log.info("Training on %s with %d posts.", chosen, len(data.train) + len(data.adaptation))

    with work_folder(output, data, recipe) as work:
        dev = list(map(with_language, data.dev))
        outcomes, weights = _run_stages(network, reader, jobs, dev, recipe, earlier, work, progress)
        del network
        files = {file: stored(tensors) for file, tensors in weights.items()}
        manifest = Manifest(
            format=FORMAT,
            kind="classifier",
            name=output.name,
            model=model,
            layers=layers,
            languages=languages,
            folds=recipe.folds,
            checksums={file: checksum(content) for file, content in files.items()},
            training=Training(
                recipe=recipe.model_dump(mode="json", exclude={"start"}),
                device=str(chosen),
                sources=data.sources,
                dev_f1={name: outcome.dev_f1 for name, outcome in outcomes.items()},
                restarts=sum(outcome.attempt for outcome in outcomes.values()),
                notices=data.notices,
                about=about,
            ),
        )
        ensemble = Ensemble(manifest, files, pick_device(device), progress)
        scores = _dev_scores(ensemble, data.dev, dev, progress)
        bundle = Bundle.fitted(manifest, files, scores, recipe.calibration)
        bundle = with_exit_rules(bundle, ensemble, dev)
        bundle.save(output)
    return bundle

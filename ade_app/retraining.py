"""Retraining on the store's reviews, and the bundles that come of it."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from ade_core import home, metrics
from ade_core.bundle import Bundle
from ade_core.bundle_folder import BundleFolder
from ade_core.comparison import Comparison, compare
from ade_core.errors import UserError
from ade_core.posts import Post, why_unreadable
from ade_core.progress import Progress, silent
from ade_core.tagging.bundle import TaggerBundle
from ade_core.tagging.matching import judged, match
from ade_core.tagging.notes import Note
from storage.database import Database
from storage.findings import settled_posts

COMPARISON = "comparison.json"


@dataclass(frozen=True)
class Kept:
    name: str
    kind: str
    active: bool
    comparison: Comparison | None


def kept_models() -> list[Kept]:
    models = [
        Kept(home.SHIPPED, k, home.activations(k)[-1] == home.SHIPPED, None) for k in home.KINDS
    ]
    for name in home.kept_bundles():
        folder = BundleFolder(home.bundle_path(name))
        compared = (folder.path / COMPARISON).exists()
        comparison = folder.parse(Comparison, COMPARISON) if compared else None
        active = home.activations(folder.kind)[-1] == name
        models.append(Kept(name, folder.kind, active, comparison))
    return models


def load_bundle(name: str | Path) -> Bundle | TaggerBundle:
    return TaggerBundle.load(name) if BundleFolder(name).kind == "tagger" else Bundle.load(name)


def _free_name(stem: str) -> str:
    taken = home.kept_bundles()
    return next(name for n in range(1, len(taken) + 2) if (name := f"{stem}-{n}") not in taken)


def activate(name: str, kind: str = "classifier") -> tuple[str, str]:
    """A kept bundle by name, or a copy of a folder or Hub repository. Returns its kind and name."""
    if name != home.SHIPPED:
        kept = name in home.kept_bundles()
        bundle = load_bundle(home.bundle_path(name) if kept else name)
        kind = bundle.manifest.kind
        if not kept:
            name = _free_name(f"added-{kind}")
            bundle.save(home.make_home() / "bundles" / name)
    return kind, home.set_active(kind, name)


def _classifier_counts(
    bundle: Bundle, posts: Sequence[Post], device: str | None, progress: Progress
) -> metrics.Array:
    from ade_core import Classifier

    answers = Classifier.load(bundle, device=device).predict(posts, progress=progress)
    labels, verdicts = ([each.label for each in side] for side in (posts, answers))
    return np.asarray(np.eye(4, dtype=int)[metrics.cells(np.array(labels), np.array(verdicts))])


def _tagger_counts(
    folder: Path, notes: Sequence[Note], device: str | None, progress: Progress
) -> metrics.Array:
    from ade_core import Tagger

    found = Tagger.load(folder, device=device).tag([n.post for n in notes], progress=progress)
    matches = (match(n.spans, judged(n, f.spans)) for n, f in zip(notes, found, strict=True))
    return np.array([(0, m.found - m.same, m.marked - m.same, m.same) for m in matches])


def retrain_models(
    database: Database,
    bundle: Bundle,
    tagger: Path,
    *,
    device: str | None = None,
    progress: Progress = silent,
) -> list[Kept]:
    """Keep a new classifier, and a tagger if enough spans were checked. Neither is made active."""
    from trainer.retraining import retrain
    from trainer.splits import apart_from
    from trainer.tagging.retraining import FEWEST_NOTES, retrain_tagger

    settled = [s for s in settled_posts(database) if not why_unreadable(s.post.text)]
    held = [s for s in settled if s.post.split == "test"]
    posts = apart_from([s.post for s in settled], [s.post for s in held])
    usable = {post.text for post in posts}
    notes = [s.note for s in settled if s.note.labelled and s.note.text in usable]
    folder = home.make_home() / "bundles"
    folder.mkdir(exist_ok=True)
    try:
        lock = FileLock(home.home() / "retraining.lock").acquire(timeout=0)
    except Timeout as error:
        raise UserError("Another retraining is running; wait for it, or cancel it.") from error
    with lock, tempfile.TemporaryDirectory(prefix=".retraining-", dir=folder) as scratch:
        name, tested = _free_name("retrained"), [s.post for s in held]
        new = retrain(bundle, posts, name, device=device, progress=progress)
        new.save(Path(scratch, name))
        old_counts, new_counts = (
            _classifier_counts(b, tested, device, progress) for b in (bundle, new)
        )
        languages = np.array([post.language for post in tested])
        comparison = compare(bundle.manifest.name, languages, old_counts, new_counts)
        made = [Kept(name, "classifier", False, comparison)]
        if sum(bool(note.spans) for note in notes) >= FEWEST_NOTES:
            name = _free_name("retrained-tagger")
            checked = [s.note for s in held if s.note.labelled]
            retrain_tagger(tagger, notes, Path(scratch, name), device=device, progress=progress)
            counts = [
                _tagger_counts(f, checked, device, progress) for f in (tagger, Path(scratch, name))
            ]
            languages = np.array([note.language for note in checked])
            against = TaggerBundle.load(tagger).manifest.name
            made.append(Kept(name, "tagger", False, compare(against, languages, *counts)))
        for model in made:
            if model.comparison:
                Path(scratch, model.name, COMPARISON).write_text(model.comparison.model_dump_json())
            Path(scratch, model.name).rename(folder / model.name)
    return made

"""The classifier: posts in, calibrated predictions out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from ade_core.bundle import Bundle
from ade_core.device import pick_device
from ade_core.ensemble import Ensemble, Shortcut
from ade_core.language import UNKNOWN, is_given, language_code, language_name
from ade_core.posts import Post, as_posts, why_unreadable, with_language
from ade_core.prediction import Prediction
from ade_core.progress import Progress, silent


@dataclass(frozen=True)
class Classifier:
    bundle: Bundle
    _ensemble: Ensemble

    @classmethod
    def load(
        cls,
        model: str | Path | Bundle | None = None,
        *,
        device: str | None = None,
        exact: bool = False,
        every_fold: bool = False,
        progress: Progress = silent,
    ) -> Self:
        """From a folder or a Hub id; the active bundle without one.

        `every_fold` runs them all on every post, and `exact` does so in float32.
        """
        bundle = model if isinstance(model, Bundle) else Bundle.load(model)
        chosen = pick_device(device, exact=exact)
        shortcut = None if exact or every_fold else Shortcut.measured_on(bundle.dev_scores)
        return cls(bundle, Ensemble(bundle.manifest, bundle.weights, chosen, progress, shortcut))

    def for_stream(self, *, share: float | None = None, recall: float | None = None) -> Self:
        """The same classifier, set for this share of ADE posts, or to find this much of them."""
        return replace(self, bundle=self.bundle.for_stream(share=share, recall=recall))

    def predict(
        self,
        texts: Iterable[str | Post],
        *,
        language: str | Sequence[str | None] | None = None,
        progress: Progress = silent,
    ) -> list[Prediction]:
        """One prediction for each text. `language` is for all of them, or a list with one each."""
        posts = as_posts(texts, language)
        notes = [why_unreadable(post.text) for post in posts]
        rows = [row for row, note in enumerate(notes) if not note]
        predictions = [
            Prediction(language=language_code(post.language) or UNKNOWN, note=note)
            for post, note in zip(posts, notes, strict=True)
        ]
        if not rows:
            return predictions
        ready = [with_language(posts[row]) for row in rows]
        calibration, languages = self.bundle.calibration, np.array([p.language for p in ready])
        scored = self._ensemble.odds(ready, calibration.deciding_odds(languages), progress)
        fold_odds, cut = scored.by_fold, scored.cut
        probabilities = calibration.probabilities(fold_odds.mean(axis=1), languages).tolist()
        by_fold = np.stack([calibration.probabilities(odds, languages) for odds in fold_odds.T], 1)
        thresholds = calibration.thresholds(languages).tolist()
        for place, row in enumerate(rows):
            predictions[row] = Prediction(
                probability=probabilities[place],
                label=int(probabilities[place] >= thresholds[place]),
                threshold=thresholds[place],
                language=ready[place].language,
                note=self._note(posts[row].language, ready[place].language, cut[place]),
                fold_probabilities=tuple(
                    by_fold[place].tolist() if scored.every_fold[place] else ()
                ),
                fold_odds=tuple(fold_odds[place].tolist()),
            )
        return predictions

    def _note(self, given: str, language: str, cut: bool) -> str:
        manifest, notes = self.bundle.manifest, []
        if is_given(given) and language_code(given) is None:
            notes.append("The language given is not a known one, so it was detected.")
        if language not in manifest.languages:
            notes.append(
                f"The model was not trained on {language_name(language)}, so this is less certain."
            )
        if cut:
            notes.append(f"This model reads only the first {manifest.model.window} tokens.")
        return " ".join(notes)

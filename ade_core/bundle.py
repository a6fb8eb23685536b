"""A bundle: the folder that holds a trained classifier. It has weights and scores, never a post."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import ValidationError, model_validator

from ade_core.bundle_folder import MANIFEST, BundleFolder, checksum, write_bundle
from ade_core.calibration import Calibration, calibrate
from ade_core.card import write_card
from ade_core.errors import UserError, first_problem
from ade_core.evaluation import Evaluation, evaluate
from ade_core.home import active_bundle
from ade_core.manifest import Manifest
from ade_core.scores import Scores
from ade_core.settings import CalibrationSettings, Checked, LanguageCode


class _StoredScores(Checked):
    fold_odds: list[list[float]]
    labels: list[Literal[0, 1]]
    languages: list[LanguageCode]
    subsets: list[LanguageCode]

    @model_validator(mode="after")
    def _rectangular(self) -> Self:
        if len({len(values) for _, values in self}) > 1 or len(set(map(len, self.fold_odds))) != 1:
            raise ValueError("the lists differ in length")
        return self


@dataclass(frozen=True, eq=False)
class Bundle:
    manifest: Manifest
    weights: dict[str, bytes]  # safetensors, by file name
    dev_scores: Scores
    calibration: Calibration
    evaluation: Evaluation

    @classmethod
    def fitted(
        cls,
        manifest: Manifest,
        weights: dict[str, bytes],
        dev: Scores,
        settings: CalibrationSettings,
    ) -> Self:
        calibration = calibrate(dev, settings)
        evaluation = evaluate(dev, calibration, share=settings.share, tuned=True)
        return cls(manifest, weights, dev, calibration, evaluation)

    def recalibrated(self, scores: Scores | None = None, **changes: object) -> Self:
        """The same weights, calibrated on `scores` or the dev set, with settings changed."""
        try:
            settings = CalibrationSettings.model_validate(dict(self.calibration.settings) | changes)
        except ValidationError as error:
            raise UserError(f"Mend the setting {first_problem(error)}.") from error
        scores = self.dev_scores if scores is None else scores
        return self.fitted(self.manifest, self.weights, scores, settings)

    def for_stream(self, *, share: float | None = None, recall: float | None = None) -> Self:
        """Set for this share of ADE posts, or to find this much of them; None changes nothing."""
        current = self.calibration.settings
        asked = {"share": share, "recall": recall}
        changes = {k: v for k, v in asked.items() if v not in (None, getattr(current, k))}
        return self.recalibrated(None, **changes) if changes else self

    @property
    def identity(self) -> str:
        """Its name, and a digest of all that its answers depend on."""
        manifest = self.manifest
        parts = manifest.checksums, manifest.model, manifest.exit_rules, self.calibration
        return f"{self.manifest.name}@{checksum(repr(parts).encode())[:12]}"

    @property
    def card(self) -> str:
        return write_card(self.manifest, self.calibration, self.evaluation)

    def save(self, folder: Path) -> None:
        stored = {name: array.tolist() for name, array in vars(self.dev_scores).items()}
        texts = {
            MANIFEST: self.manifest.model_dump_json(indent=1),
            "calibration.json": self.calibration.model_dump_json(indent=1),
            "evaluation.json": self.evaluation.model_dump_json(),
            "dev_scores.json": json.dumps(stored, separators=(",", ":")),
            "README.md": self.card,
        }
        write_bundle(folder, self.weights, texts)

    @classmethod
    def load(cls, name: str | Path | None = None) -> Self:
        """From a folder or a Hub id; the active bundle without one."""
        folder = BundleFolder(active_bundle("classifier") if name is None else name, "classifier")
        parse = folder.parse
        manifest = parse(Manifest, MANIFEST)
        weights = folder.weights(manifest.weight_files, manifest.checksums)
        stored = parse(_StoredScores, "dev_scores.json")
        return cls(
            manifest,
            weights,
            Scores(**{field: np.array(values) for field, values in stored}),
            parse(Calibration, "calibration.json"),
            parse(Evaluation, "evaluation.json"),
        )

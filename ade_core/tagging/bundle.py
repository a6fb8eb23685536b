"""A tagger's bundle. It has weights and counts, never a note."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, Literal, Self

from pydantic import Field

from ade_core.bundle_folder import MANIFEST, BundleFolder, write_bundle
from ade_core.home import active_bundle
from ade_core.language import language_name
from ade_core.report import markdown_table
from ade_core.settings import Checked, LanguageCode, TaggerSettings
from ade_core.tagging.evaluation import Profile, SpanEvaluation

ALL_LANGUAGES: Final = "all"
_CARD = """\
---
base_model: {backbone_json}
pipeline_tag: token-classification
language: {languages_json}
---

# {name}

An ADE Workbench tagger: it marks drugs, diseases and effects in posts and clinical notes. It is a
screening aid, not medical advice. It holds {weights} for {backbone}.

## Training data

{about}

{sources}

## On the dev notes, which chose its checkpoint

{report}
"""


def tagger_weights(model: str) -> str:
    return f"{model}.safetensors"


class NoteSource(Checked):
    """The training notes of one source in one language."""

    source: str
    language: LanguageCode
    notes: int
    spans: int


class TaggerTraining(Checked):
    recipe: dict[str, Any]
    device: str
    sources: list[NoteSource]
    dev_f1: dict[str, list[float]]  # for each stage, after each epoch
    restarts: int
    about: str
    profile: Profile


class TaggerManifest(Checked):
    format: int = Field(ge=1)
    kind: Literal["tagger"]
    name: str
    model: TaggerSettings
    languages: list[LanguageCode]
    # One for all languages, or one for each; then the first also serves any other language.
    models: list[Literal["all"] | LanguageCode] = Field(min_length=1)
    checksums: dict[str, str]
    training: TaggerTraining


@dataclass(frozen=True)
class TaggerBundle:
    manifest: TaggerManifest
    weights: dict[str, bytes]  # safetensors, by file name
    evaluation: SpanEvaluation

    @property
    def card(self) -> str:
        manifest, training = self.manifest, self.manifest.training
        return _CARD.format(
            backbone_json=json.dumps(manifest.model.backbone),
            languages_json=json.dumps(manifest.languages),
            name=manifest.name,
            weights="LoRA adapters and a head" if manifest.model.lora_rank else "new weights",
            backbone=manifest.model.backbone,
            about=training.about.strip() or "The data's origin and terms were not stated.",
            sources=markdown_table(
                ("Source", "Language", "Training notes", "Spans"),
                ((s.source, language_name(s.language), s.notes, s.spans) for s in training.sources),
            ),
            report=self.evaluation,
        )

    def save(self, folder: Path) -> None:
        texts = {
            MANIFEST: self.manifest.model_dump_json(indent=1),
            "evaluation.json": self.evaluation.model_dump_json(),
            "README.md": self.card,
        }
        write_bundle(folder, self.weights, texts)

    @classmethod
    def load(cls, name: str | Path | None = None) -> Self:
        """From a folder or a Hub id; the active tagger without one."""
        folder = BundleFolder(active_bundle("tagger") if name is None else name, "tagger")
        manifest = folder.parse(TaggerManifest, MANIFEST)
        return cls(
            manifest,
            folder.weights(map(tagger_weights, manifest.models), manifest.checksums),
            folder.parse(SpanEvaluation, "evaluation.json"),
        )

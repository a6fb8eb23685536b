"""The model card, written from what the bundle records."""

import json

from ade_core.calibration import Calibration
from ade_core.evaluation import Evaluation
from ade_core.language import language_name
from ade_core.manifest import Manifest
from ade_core.report import markdown_table, write_report

_CARD = """\
---
base_model: {backbone_json}
pipeline_tag: text-classification
language: {languages_json}
---

# {name}

An ADE Workbench classifier: does a post report an adverse drug event (ADE)? It is a screening aid,
not medical advice. It holds LoRA adapters and heads for {folds} folds on the lowest {layers} layers
of {backbone}. {reading}

## Training data

{about}

{sources}
{notices}
## Calibration

{share} {aim}

{scales}

## On the calibration's own posts

{report}
"""


def write_card(manifest: Manifest, calibration: Calibration, evaluation: Evaluation) -> str:
    model, training, settings = manifest.model, manifest.training, calibration.settings
    scales = {language_name(code): scale for code, scale in calibration.languages.items()}
    return _CARD.format(
        backbone_json=json.dumps(model.backbone),
        languages_json=json.dumps(manifest.languages),
        name=manifest.name,
        folds=manifest.folds,
        layers=manifest.layers.total,
        backbone=model.backbone,
        reading="It reads a post to its end."
        if model.read_whole_post
        else f"It reads the first {model.window} tokens of a post.",
        about=training.about.strip() or "The data's origin and terms were not stated.",
        sources=markdown_table(
            ("File", "Language", "Training posts", "ADEs"),
            ((s.file, language_name(s.language), s.posts, s.ades) for s in training.sources),
        ),
        notices="".join(f"\n{notice}\n" for notice in training.notices),
        share=f"Probabilities are set for a stream with {settings.share * 100:g}% ADE posts."
        if settings.share
        else "Probabilities are set for the share of ADEs in the posts below.",
        aim=f"Thresholds aim at a recall of {settings.recall:g}."
        if settings.recall
        else "Thresholds aim at the best macro-F1.",
        scales=markdown_table(
            ("Language", "Temperature", "Bias", "Threshold"),
            (
                (name, f"{scale.temperature:.2f}", f"{scale.bias:.2f}", f"{scale.threshold:.3f}")
                for name, scale in (scales | {"Any other": calibration.overall}).items()
            ),
        ),
        report=write_report(evaluation),
    )

"""What a bundle says of itself."""

from typing import Any, Literal

from pydantic import Field, PositiveFloat

from ade_core.settings import Checked, LanguageCode, Layers, ModelSettings

FORMAT = 1
SHARED_WEIGHTS = "shared.safetensors"


def fold_weights(fold: int) -> str:
    return f"fold-{fold + 1}.safetensors"


class Source(Checked):
    """The training posts of one file in one language."""

    file: str
    language: LanguageCode
    posts: int
    ades: int


class Training(Checked):
    recipe: dict[str, Any]
    device: str
    sources: list[Source]
    dev_f1: dict[str, list[float]]  # for stage 1 and each fold, after each epoch
    restarts: int
    notices: list[str]
    about: str  # Markdown for the card: where the data came from, and under which terms


class ExitRule(Checked):
    margin: PositiveFloat  # how far under the deciding log-odds a post must be to leave
    shift: float  # added to the log-odds of a post that leaves


class Manifest(Checked):
    format: int = Field(ge=1)
    kind: Literal["classifier"]
    name: str
    model: ModelSettings
    layers: Layers
    languages: list[LanguageCode]
    folds: int = Field(ge=1, le=100)
    exit_rules: list[ExitRule] = Field(default_factory=list)  # without them, no post leaves early
    checksums: dict[str, str]  # SHA-256 of each file of weights
    training: Training

    @property
    def weight_files(self) -> list[str]:
        return [SHARED_WEIGHTS, *map(fold_weights, range(self.folds))]

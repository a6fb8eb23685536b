"""The settings of models and their calibration. Recipes choose them; bundles record them."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

Rate = Annotated[float, Field(ge=0, lt=1)]
LanguageCode = Annotated[str, Field(pattern=r"^([a-z]{2}|unknown)(_cadec)?$")]
Share = Annotated[float, Field(gt=0, lt=1)]


class Checked(BaseModel):
    """Frozen values read from a file; a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ModelSettings(Checked):
    backbone: str
    depth: float = Field(gt=0, le=1)
    pooling: Literal["first", "mean"]
    lora_targets: Literal["query_value", "all"]
    lora_rank: PositiveInt
    lora_alpha: PositiveInt
    lora_dropout: Rate
    encoder_dropout: Rate
    head_dropout: Rate
    language_width: NonNegativeInt
    metadata: tuple[str, ...]
    tidy_text: bool
    window: int = Field(ge=16)
    overlap: NonNegativeInt
    read_whole_post: bool
    exits: tuple[Rate, ...] = ()  # shares of the backbone's layers after which a post may leave

    @model_validator(mode="after")
    def _windows_advance(self) -> Self:
        if self.overlap > self.window // 2:
            raise ValueError("overlap may be half of window at most")
        return self


class Layers(Checked):
    """Layers under `bare` have no adapter, those under `shared` have one for all folds, and the
    rest, up to `total`, have one for each fold. `exits` lie among the shared ones."""

    bare: NonNegativeInt
    shared: NonNegativeInt
    total: PositiveInt
    exits: tuple[PositiveInt, ...] = ()

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        possible = sorted({layer for layer in self.exits if self.bare < layer <= self.shared})
        if not self.bare <= self.shared < self.total or list(self.exits) != possible:
            raise ValueError("the layer counts are out of order")
        return self


class CalibrationSettings(Checked):
    method: Literal["temperature", "platt"]
    thresholds: Literal["global", "language"]
    borrow: NonNegativeInt
    share: Share | None = None
    recall: float | None = Field(default=None, gt=0, le=1)


class TaggerSettings(Checked):
    backbone: str
    depth: float = Field(gt=0, le=1)
    trunk: Rate  # the share of the backbone's layers, from the bottom, that stays as it is
    lora_rank: NonNegativeInt  # 0 trains all weights
    lora_alpha: PositiveInt
    dropout: Rate
    head_width: NonNegativeInt
    split: Literal["passages", "sentences", "windows", "cut"]
    window: int = Field(ge=16)
    overlap: NonNegativeInt
    # Added to the log-odds of each token's being in an EFFECT. A sentence often leaves open whether
    # a symptom is a disease or an effect, and without this too few effects are marked.
    effect_boost: float = 0

"""Recipes: short TOML files that say what to train and how."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from ade_core.errors import UserError, first_problem
from ade_core.settings import (
    CalibrationSettings,
    Checked,
    Layers,
    ModelSettings,
    Rate,
    Share,
    TaggerSettings,
)

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.toml"))}


class DataSettings(Checked):
    dev_share: Share = 0.15
    positive_weight: PositiveFloat = 1
    source_weights: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    joined: Rate = 0


class LossSettings(Checked):
    focal_gamma: NonNegativeFloat
    contrastive_weight: NonNegativeFloat = 0
    contrastive_temperature: PositiveFloat = 0.1
    r_drop_weight: NonNegativeFloat = 0
    exit_weight: PositiveFloat = 0.25


class OptimiserSettings(Checked):
    weight_decay: NonNegativeFloat
    beta2: Rate = 0.999
    warm_up: Rate
    batch_size: PositiveInt
    accumulation: PositiveInt = 1
    max_gradient_norm: PositiveFloat | None = None
    fp16: bool = False


class Schedule(Checked):
    learning_rate: PositiveFloat
    epochs: PositiveInt
    min_steps: NonNegativeInt = 0
    patience: PositiveInt = 3


class Stage(Schedule):
    trunk: Rate = 0
    tune_threshold: bool = False


class FirstStage(Stage):
    posts: Literal["adaptation", "all"]


class SecondStage(Stage):
    max_posts: int | None = Field(default=None, ge=20)
    replay: NonNegativeFloat = 0


class BaseRecipe(Checked):
    seed: NonNegativeInt
    optimiser: OptimiserSettings


class Recipe(BaseRecipe):
    start: str | None = None  # a bundle of the same model, from whose weights stage 1 starts
    folds: PositiveInt
    model: ModelSettings
    data: DataSettings = DataSettings()
    loss: LossSettings
    stage1: FirstStage
    stage2: SecondStage
    calibration: CalibrationSettings

    @model_validator(mode="after")
    def _trunks_in_order(self) -> Self:
        if not self.stage1.trunk <= self.stage2.trunk < self.model.depth:
            raise ValueError("it needs stage1.trunk <= stage2.trunk < model.depth")
        return self

    def layers(self, in_backbone: int) -> Layers:
        """Depth and trunks are shares of the backbone, so one recipe fits any size of it."""
        total = max(1, round(self.model.depth * in_backbone))
        bare, shared = (
            min(int(stage.trunk * in_backbone), total - 1) for stage in (self.stage1, self.stage2)
        )
        wanted = {int(share * in_backbone) for share in self.model.exits}
        exits = tuple(sorted(layer for layer in wanted if bare < layer <= shared))
        return Layers(bare=bare, shared=shared, total=total, exits=exits)


class NoteSettings(Checked):
    dev_share: Share = 0.15
    source_weights: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    # How often a long note's passage with no span comes up, beside one that has some.
    empty_weight: float = Field(default=1, gt=0, le=1)


class TaggerRecipe(BaseRecipe):
    """A stage runs if the recipe has it and its notes are given."""

    kind: Literal["tagger"]
    start: str | None = None  # a tagger's bundle to continue from, whose model settings then hold
    per_language: bool = False
    choose_by: Literal["semeval", "strict"]
    model: TaggerSettings
    data: NoteSettings = NoteSettings()
    masked_words: Schedule | None = None
    lexicon: Schedule | None = None
    general: Schedule | None = None
    target: Schedule | None = None


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged


def _read(name: str) -> dict[str, Any]:
    try:
        values = tomllib.loads(PRESETS.get(name, Path(name)).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(
            f"There is no recipe '{name}'; choose {', '.join(PRESETS)} or a TOML file."
        ) from error
    except ValueError as error:
        raise UserError(f"The recipe {name} is not TOML in UTF-8 ({error}); mend it.") from error
    base = values.pop("base", None)
    if base is None:
        return values
    if str(base) not in PRESETS:
        raise UserError(f"The recipe {name} has an unknown base; choose {', '.join(PRESETS)}.")
    return _merge(_read(base), values)


def is_for_tagger(name: str) -> bool:
    return _read(name).get("kind") == "tagger"


def _load[Kind: BaseRecipe](
    kind: type[Kind], name: str, changes: Sequence[Mapping[str, Any]]
) -> Kind:
    values = _read(name)
    for change in changes:
        values = _merge(values, change)
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise UserError(f"Mend the recipe {name}: {first_problem(error)}.") from error


def load_recipe(name: str = "default", *changes: Mapping[str, Any]) -> Recipe:
    """A preset or a TOML file, with `changes` laid over it in turn."""
    return _load(Recipe, name, changes)


def load_tagger_recipe(name: str = "tagger", *changes: Mapping[str, Any]) -> TaggerRecipe:
    return _load(TaggerRecipe, name, changes)

import pytest

from ade_core import UserError
from ade_core.settings import Layers
from trainer.recipe import load_recipe


def test_paper_is_the_published_setting():
    r = load_recipe("paper")
    m, o = r.model, r.optimiser
    assert r.layers(24) == Layers(bare=0, shared=0, total=24)
    assert (m.lora_targets, m.lora_rank, m.lora_alpha, m.lora_dropout) == (
        "query_value",
        16,
        32,
        0.05,
    )
    assert (m.pooling, m.language_width, m.head_dropout, m.window) == ("first", 64, 0.1, 256)
    assert (r.loss.focal_gamma, r.loss.contrastive_weight, r.loss.r_drop_weight) == (2, 0, 0)
    assert (o.batch_size, o.accumulation, o.warm_up, o.weight_decay) == (8, 2, 0.06, 0.01)
    assert (r.stage1.epochs, r.stage2.epochs, r.stage2.patience, r.folds) == (3, 10, 3, 5)
    assert (r.stage1.learning_rate, r.stage2.learning_rate, r.seed) == (2e-5, 2e-5, 42)


@pytest.mark.parametrize("layers", range(1, 25))
def test_default_fits_any_backbone(layers):
    cut = load_recipe().layers(layers)
    assert cut.bare <= cut.shared < cut.total <= layers


def test_a_recipe_changes_its_base(tmp_path):
    (tmp_path / "r.toml").write_text('base = "paper"\n[loss]\nr_drop_weight = 0.5\n')
    loss = load_recipe(str(tmp_path / "r.toml")).loss
    assert (loss.r_drop_weight, loss.focal_gamma) == (0.5, 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('base = "paper"\n[model]\nlora_rnak = 4', "model.lora_rnak"),
        ('base = "paper"\n[stage2]\nepochs = 0', "stage2.epochs"),
        ('base = "default"\n[stage1]\ntrunk = 0.95', "stage1.trunk"),
        ('base = "other"', "unknown base"),
        ("folds = ", "not TOML"),
    ],
)
def test_mistakes_are_named(tmp_path, content, message):
    (tmp_path / "r.toml").write_text(content)
    with pytest.raises(UserError, match=message):
        load_recipe(str(tmp_path / "r.toml"))

import random
from types import SimpleNamespace

import numpy as np
import pytest

from ade_core import Classifier, UserError
from tests.tiny import ADE, NO_ADE, make_rows, write_csv
from trainer import loop, losses
from trainer.data import load_data
from trainer.examples import Example
from trainer.stages import train


class Killed(Exception):
    pass


def kill_at(name, step):
    def progress(task, done, total):
        if task.startswith(name) and done == step:
            raise Killed

    return progress


@pytest.fixture
def run(posts_file, tmp_path):
    def go(recipe, name="bundle", adapt=(), **options):
        data = load_data([posts_file], recipe, adaptation_files=adapt)
        return train(data, recipe, tmp_path / name, **options)

    return go


def test_paper_learns_in_two_stages_with_every_loss(run, quick, tmp_path):
    adapt = write_csv(tmp_path / "translated.csv", make_rows(300, seed=5))
    recipe = quick(
        "paper",
        folds=2,
        loss={"contrastive_weight": 0.1, "r_drop_weight": 0.5},
        stage1={"epochs": 2, "min_steps": 160},
        stage2={"epochs": 10, "patience": 1},
    )
    history = run(recipe, adapt=[adapt]).manifest.training.dev_f1
    assert list(history) == ["Stage 1", "Fold 1 of 2", "Fold 2 of 2"]
    for epochs in list(history.values())[1:]:
        assert len(epochs) == np.argmax(epochs) + 2 < 10
    answers = Classifier.load(tmp_path / "bundle").predict([ADE, NO_ADE, NO_ADE * 20])
    assert [answer.label for answer in answers[:2]] == [1, 0]
    assert "only the first 48 tokens" in answers[2].note


def test_paper_without_adaptation_posts_skips_stage_1(run, quick):
    # Without stage 1, a random encoder's first token takes too long to learn anything.
    bundle = run(quick("paper", folds=2, model={"pooling": "mean"}, stage2={"min_steps": 300}))
    assert "Stage 1" not in bundle.manifest.training.dev_f1
    assert bundle.evaluation.macro_f1.value > 0.9


def test_a_killed_run_resumes_and_a_seed_repeats(run, quick, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    recipe, steps = quick(folds=2, model={"encoder_dropout": 0.1}), []
    for stop in (kill_at("Stage 1", 25), kill_at("Fold 2", 5)):
        with pytest.raises(Killed):
            run(recipe, progress=stop)
    assert not (tmp_path / "bundle").exists()
    with pytest.raises(UserError, match="other data or settings"):
        run(quick(seed=1))
    resumed = run(recipe, progress=lambda *step: steps.append(step[:2]))
    assert steps[0] == ("Fold 2 of 2", 5)
    assert [path.name for path in tmp_path.iterdir()] == ["bundle"]
    unbroken, other = run(recipe, "unbroken"), run(recipe.model_copy(update={"seed": 1}), "other")
    np.testing.assert_allclose(resumed.dev_scores.odds, unbroken.dev_scores.odds, atol=0.01)
    assert other.weights != unbroken.weights
    assert other.evaluation.macro_f1.value > 0.9


def test_a_users_files_in_the_work_folder_are_kept(run, quick, tmp_path):
    (work := tmp_path / "bundle.work").mkdir()
    (work / "notes.txt").write_text("mine")
    run(quick(folds=1))
    assert [path.name for path in work.iterdir()] == ["notes.txt"]


def test_a_stage_that_overflows_is_started_again(run, quick, monkeypatch):
    real, calls = losses.focal, []

    def overflows_once(*arguments):
        calls.append(1)
        return real(*arguments) * (np.nan if len(calls) == 10 else 1)

    monkeypatch.setattr(losses, "focal", overflows_once)
    bundle = run(quick(folds=1))
    assert bundle.manifest.training.restarts == 1
    assert bundle.evaluation.macro_f1.value > 0.9


def test_a_stage_that_forgets_what_it_learnt_is_started_again_more_gently(
    run, quick, monkeypatch, caplog
):
    real = loop._Attempt._step

    def wrecked_after_100_steps(attempt, *arguments):
        if attempt.outcome.attempt == 0 and attempt.outcome.step >= 100:
            attempt.network.head.output.weight.data.zero_()
        real(attempt, *arguments)

    monkeypatch.setattr(loop._Attempt, "_step", wrecked_after_100_steps)
    monkeypatch.setattr(loop.log, "handlers", [caplog.handler])
    bundle = run(quick(folds=1, stage1={"min_steps": 200}))
    assert "rate 0.0025, as it has lost what it had learnt" in caplog.text
    assert bundle.evaluation.macro_f1.value > 0.9


@pytest.mark.parametrize(
    ("stage", "cut_short"),
    [({"min_steps": 600}, True), ({"min_steps": 300, "learning_rate": 2e-5}, False)],
    ids=["noticed early", "given time at the paper's low rate"],
)
def test_a_run_that_learns_nothing_gives_no_bundle(quick, tmp_path, stage, cut_short):
    rng, steps = random.Random(0), []
    # The tiny encoder knows none of these words, so all the posts look alike to it.
    rows = [{"text": f"word{i}", "language": "en", "label": rng.randint(0, 1)} for i in range(300)]
    recipe = quick(stage1=stage)
    data = load_data([write_csv(tmp_path / "noise.csv", rows)], recipe)
    with pytest.raises(UserError, match="Stage 1 learnt nothing in 3 attempts"):
        train(data, recipe, tmp_path / "bundle", progress=lambda _, done, n: steps.append(done / n))
    assert steps.count(0) == 3
    assert max(steps) < 0.6 if cut_short else max(steps) > 0.99
    assert [path.name for path in tmp_path.iterdir()] == ["noise.csv"]


def test_positives_come_up_as_often_as_their_weight_says(quick):
    examples = [Example(None, 1, 3), Example(None, 0, 1), Example(None, 0, 0)]
    job = loop.Job(
        "", 0, quick("paper").stage2, SimpleNamespace(draws=[e.draws for e in examples]), None
    )
    for epoch in loop.plan_epochs(job, 2, np.random.default_rng(0)):
        assert sorted(np.concatenate(epoch)) == [0, 0, 0, 1]


def test_the_rate_warms_up_and_falls():
    factors = [loop.rate_factor(step, 100, 0.06) for step in (0, 5, 53, 99)]
    assert factors == pytest.approx([1 / 6, 1, 0.5, 0], abs=0.001)


def test_a_run_can_start_from_a_bundle(run, quick, bundle_folder, classifier):
    # Nothing can be learnt at this rate, so all that the new bundle knows has come along.
    still = {"learning_rate": 1e-9, "epochs": 1, "min_steps": 0}
    bundle = run(quick(start=str(bundle_folder), folds=1, stage1=still, stage2=still))
    [new], [old] = (
        Classifier.load(b, exact=True).predict([ADE]) for b in (bundle, classifier.bundle)
    )
    assert new.fold_odds[0] == pytest.approx(old.fold_odds[0], abs=1e-3)
    assert str(bundle_folder) not in bundle.manifest.model_dump_json()
    with pytest.raises(UserError, match="another lora_rank"):
        run(quick(start=str(bundle_folder), model={"lora_rank": 4}), "other")

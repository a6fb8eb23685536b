from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ade_core import UserError
from ade_core.posts import Post
from tests.tiny import make_rows, write_csv
from trainer.augment import join_posts
from trainer.data import load_data
from trainer.recipe import load_recipe
from trainer.splits import divide
from trainer.stages import fold_posts


@pytest.fixture
def load(tmp_path):
    def run(rows, recipe="default"):
        return load_data([write_csv(tmp_path / "posts.csv", rows)], load_recipe(recipe))

    return run


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40), st.booleans()), min_size=1))
def test_copies_and_groups_stay_together(rows):
    posts = [
        Post(
            f"Post {text}!" if label else f"@me post  {text}",
            "en",
            int(label),
            {"group": str(group)},
        )
        for text, group, label in rows
    ]
    parts = divide(posts, [0.2] * 5, seed=1)
    for key in (0, 1):
        keys = [row[key] for row in rows]
        assert len(set(zip(keys, parts, strict=True))) == len(set(keys))


def test_folds_are_stratified_and_small_strata_go_by_label():
    strata = {("en", 0): 100, ("en", 1): 10, ("ja", 0): 50, ("de", 1): 3, ("fr", 1): 2}
    posts = [Post(f"{s} {i}", *s) for s, count in strata.items() for i in range(count)]
    parts = divide(posts, [0.2] * 5, seed=0)
    for part in range(5):
        own = Counter((p.language, p.label) for p, f in zip(posts, parts, strict=True) if f == part)
        assert (own["en", 0], own["en", 1], own["ja", 0], own.total()) == (20, 2, 10, 33)


def test_each_post_is_held_out_of_one_fold(load):
    data = load(make_rows(200))
    folds = fold_posts(data, load_recipe("paper"))
    assert Counter(p.text for fold in folds for p in fold) == {p.text: 4 for p in data.train}
    assert len(data.dev) == pytest.approx(30, abs=2)


def test_test_rows_and_all_that_is_tied_to_them_are_left_out(load):
    rows = [
        row | {"split": ["train", "train", "dev", "test"][i % 4], "group": i}
        for i, row in enumerate(make_rows(80))
    ]
    rows[0]["text"], rows[4]["group"] = rows[3]["text"].upper(), rows[2]["group"]
    data = load(rows)
    assert {p.metadata["id"] for p in data.train} == {
        str(i) for i in range(80) if i % 4 < 2 and i not in (0, 4)
    }
    assert {p.split for p in data.dev} == {"dev"}


def test_the_shared_tasks_files_are_taken_and_a_giveaway_is_reported(load):
    rows = [
        row
        | {
            "label": f"{row['label']}.0",
            "origin": "picked" if row["label"] and row["language"] == "de" else "forum",
            "type": "post",
            "split": "train",
        }
        for row in make_rows(120)
    ]
    notices = " ".join(load(rows, "paper").notices)
    assert "'origin' gives the label away in German; the recipe reads it" in notices
    assert "'type'" not in notices and "Too few positives" in notices


def test_one_class_is_refused(load):
    with pytest.raises(UserError, match=r"one class only \(label 0\)"):
        load([row | {"label": 0} for row in make_rows(30)])


def test_a_joined_post_is_an_ade_if_one_of_its_parts_is():
    posts = [Post(row["text"], row["language"], row["label"]) for row in make_rows(50)]
    by_text = {post.text: post for post in posts}
    joined = join_posts(posts, 30, seed=0)
    assert {post.label for post in joined} == {0, 1}
    for post in joined:
        parts = [by_text[text] for text in post.text.split("\n")]
        assert sum(part.label for part in parts) == post.label
        assert {part.language for part in parts} == {post.language}

"""What the project ships and says: its requirements, corpus, bundle and documented examples."""

import json
import re
import tomllib
from collections import Counter, defaultdict
from pathlib import Path

from ade_app.retraining import activate
from ade_core import Classifier
from ade_core import bundle as bundles
from ade_core.language import MAIN_LANGUAGES, detect_language
from ade_core.paths import ASSETS
from ade_core.tagging.bundle import TaggerBundle
from ade_core.text import fingerprint
from benchmarks.corpora import corpus
from trainer.corpus import own_files
from trainer.recipe import load_recipe, load_tagger_recipe
from trainer.shipped import SECOND_ROUND
from trainer.tagging.shipped import WEIGHTS

ROOT = Path(__file__).parent.parent
OWN = [json.loads(line) for path in own_files() for line in path.read_bytes().splitlines()]
CASES = corpus(ROOT, "clear_cases", "dev") + corpus(ROOT, "clear_cases", "test")


def documented(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_requirements_agree_with_pyproject():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert (ROOT / "requirements.txt").read_text().splitlines() == project["dependencies"]


def test_the_corpus_is_split_by_group_and_apart_from_the_clear_cases():
    splits = defaultdict(set)
    for post in OWN:
        splits[post["group"]].add(post["split"])
    assert all(len(found) == 1 for found in splits.values())
    assert {fingerprint(p["text"]) for p in OWN}.isdisjoint(fingerprint(c.text) for c in CASES)


def test_the_corpus_has_sound_spans_and_the_size_on_its_card():
    for post in OWN:
        assert all(0 <= s["start"] < s["end"] <= len(post["text"]) for s in post["spans"])
        assert post["label"] or all(s["label"] != "EFFECT" for s in post["spans"])
    card = (ROOT / "assets/corpus/README.md").read_text(encoding="utf-8")
    counts = Counter(post["language"] for post in OWN)
    assert all(f"| {language} | {counts[language]:,} |" in card for language in MAIN_LANGUAGES)


def test_the_languages_of_clear_cases_are_detected():
    assert sum(detect_language(case.text) == case.language for case in CASES) > 0.97 * len(CASES)


def test_the_shipped_bundle_is_whole_and_of_the_default_recipe():
    bundle = bundles.Bundle.load()
    recipe = load_recipe("default", SECOND_ROUND)
    assert bundle.manifest.training.recipe == recipe.model_dump(mode="json", exclude={"start"})
    assert set(MAIN_LANGUAGES) <= set(bundle.manifest.languages)
    assert bundle.card + "\n" == (ASSETS / "classifier/README.md").read_text(encoding="utf-8")


def test_the_documented_python_example_and_recipe(bundle_folder, tagger_folder, home, tmp_path):
    for folder in (bundle_folder, tagger_folder):
        activate(str(folder))
    names = {}
    exec(documented("reference.md", "python")[0], names)
    assert isinstance(names["careful"], Classifier)
    (tmp_path / "r.toml").write_text(documented("training.md", "toml")[0])
    assert load_recipe(str(tmp_path / "r.toml")).calibration.thresholds == "language"


def test_the_shipped_tagger_is_whole_and_of_the_default_recipe():
    bundle = TaggerBundle.load()
    recipe = load_tagger_recipe("tagger", {"data": {"source_weights": WEIGHTS}})
    assert bundle.manifest.training.recipe == recipe.model_dump(mode="json", exclude={"start"})
    assert bundle.card + "\n" == (ASSETS / "tagger/README.md").read_text(encoding="utf-8")
    assert sum(file.stat().st_size for file in ASSETS.glob("*/*.safetensors")) < 50e6

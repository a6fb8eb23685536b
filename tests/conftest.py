import sys
from functools import partial

import pytest
import torch
from hypothesis import settings

from ade_app.cli import main
from ade_core import Classifier, Tagger
from storage.database import Database
from tests import tiny

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
# The tiny encoder's matrices are too small to share out.
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    return tiny.make_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="session")
def posts_file(tmp_path_factory):
    return tiny.write_csv(tmp_path_factory.mktemp("data") / "posts.csv", tiny.make_rows(400))


@pytest.fixture(scope="session")
def quick(encoder):
    return partial(tiny.quick_recipe, encoder)


@pytest.fixture(scope="session")
def bundle_folder(tmp_path_factory, encoder, posts_file):
    return tiny.make_classifier(encoder, posts_file, tmp_path_factory.mktemp("bundles") / "tiny")


@pytest.fixture(scope="session")
def classifier(bundle_folder):
    return Classifier.load(bundle_folder)


@pytest.fixture(scope="session")
def notes_file(tmp_path_factory):
    return tiny.write_notes(tmp_path_factory.mktemp("data") / "notes.jsonl", tiny.make_rows(200))


@pytest.fixture(scope="session")
def quick_tagger(encoder):
    return partial(tiny.quick_tagger_recipe, encoder)


@pytest.fixture(scope="session")
def tagger_folder(tmp_path_factory, encoder, notes_file):
    return tiny.make_tagger(encoder, notes_file, tmp_path_factory.mktemp("bundles") / "tiny-tagger")


@pytest.fixture(scope="session")
def tagger(tagger_folder):
    return Tagger.load(tagger_folder)


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_real_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ADE_HOME", str(tmp_path_factory.mktemp("home")))
        for name in ("ADE_MODEL", "ADE_TAGGER", "ADE_PASSWORD", "ADE_LASTING", "RAY_ADDRESS"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def home(tmp_path_factory, monkeypatch):
    """An empty ADE_HOME of the test's own."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("ADE_HOME", str(folder))
    return folder


@pytest.fixture
def database(home):
    opened = Database()
    yield opened
    opened.close()


@pytest.fixture
def ade(monkeypatch, capsys):
    """Runs the command in this process; returns its exit status, output and error output."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ade", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or 0, *capsys.readouterr()

    return run

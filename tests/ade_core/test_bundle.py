import json
import shutil

import pytest

from ade_core import Classifier, UserError
from ade_core.bundle import Bundle

FILES = [
    *("calibration.json", "dev_scores.json", "evaluation.json", "manifest.json"),
    *("fold-1.safetensors", "fold-2.safetensors", "fold-3.safetensors", "shared.safetensors"),
]


@pytest.fixture
def copy(bundle_folder, tmp_path):
    return shutil.copytree(bundle_folder, tmp_path / "copy")


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_a_bundle_has_no_post_and_no_backbone(bundle_folder):
    files = {path.name: path.read_bytes() for path in bundle_folder.iterdir()}
    assert set(files) == {*FILES, "README.md"}
    for content in files.values():
        assert b"aspirin" not in content and b"word_embeddings" not in content


def test_loading_and_saving_changes_nothing(bundle_folder, tmp_path):
    Bundle.load(bundle_folder).save(tmp_path / "again")
    for path in bundle_folder.iterdir():
        assert (tmp_path / "again" / path.name).read_bytes() == path.read_bytes()


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_named(copy, name):
    content = (copy / name).read_bytes()
    (copy / name).write_bytes(content[:-3] + b"???")
    with pytest.raises(UserError, match=f"damaged {name}"):
        Bundle.load(copy)
    (copy / name).unlink()
    with pytest.raises(UserError, match=f"missing or damaged {name}"):
        Bundle.load(copy)


def test_a_newer_format_asks_for_an_upgrade(copy):
    edit_manifest(copy, lambda manifest: manifest.update(format=99, novelty=1))
    with pytest.raises(UserError, match="upgrade"):
        Bundle.load(copy)


def test_weights_that_do_not_fit_are_refused(copy):
    edit_manifest(copy, lambda manifest: manifest["model"].update(lora_rank=4))
    with pytest.raises(UserError, match="do not fit"):
        Classifier.load(copy)

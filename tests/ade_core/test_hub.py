import json
import os
import shutil
import subprocess
import sys

from tests.hub import serve_hub
from tests.tiny import ADE


def test_first_start_with_and_without_a_network(bundle_folder, encoder, tmp_path):
    bundle = shutil.copytree(bundle_folder, tmp_path / "bundle")
    manifest = json.loads((bundle / "manifest.json").read_text())
    manifest["model"]["backbone"] = "lab/encoder"
    (bundle / "manifest.json").write_text(json.dumps(manifest))

    def classify(model, home="cache"):
        command = [sys.executable, "-m", "ade_app.cli", "classify", ADE, "--model", model]
        changes = {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / home), "HF_TOKEN": ""}
        return subprocess.run(command, env=os.environ | changes, capture_output=True, text=True)

    with serve_hub({"lab/encoder": encoder, "lab/bundle": bundle}) as address:
        assert classify("lab/bundle").stdout.startswith("ADE")
        assert "check the name" in classify("lab/typo").stderr
    assert classify("lab/bundle").stdout.startswith("ADE")
    fresh = classify(bundle, home="empty")
    assert fresh.returncode == 1
    assert fresh.stderr.splitlines() == [
        "Error: The backbone 'lab/encoder' is not on this computer and huggingface.co cannot be "
        "reached; connect to the internet once and try again."
    ]


def test_the_download_reports_its_size_and_progress(tmp_path):
    (tmp_path / "large").mkdir()
    (tmp_path / "large" / "model.safetensors").write_bytes(bytes(60_000_000))
    code = "from ade_core.hub import fetch_backbone; fetch_backbone('lab/large', print)"
    with serve_hub({"lab/large": tmp_path / "large"}) as address:
        changes = {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "cache"), "HF_TOKEN": ""}
        out = subprocess.check_output([sys.executable, "-c", code], env=os.environ | changes)
    task, lines = "Downloading lab/large (0.1 GB, only this once), MB", out.decode().splitlines()
    assert (lines[0], lines[-1]) == (f"{task} 0 60", f"{task} 60 60")

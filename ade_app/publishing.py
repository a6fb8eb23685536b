"""Sending the app to a Space, and a bundle to the Hub."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import requires
from pathlib import Path

from httpx2 import HTTPError
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, SpaceHardware, Volume
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, LocalTokenNotFoundError

from ade_app.retraining import load_bundle
from ade_core.errors import UserError
from ade_core.paths import ASSETS

HARDWARE = {"cpu": SpaceHardware.CPU_BASIC, "zerogpu": SpaceHardware.ZERO_A10G}
MOUNT = "/data"
# Only what the package itself consists of, whatever else a user has put beside it.
_PACKAGE = (
    *(f"{package}/**/*.py" for package in ("ade_app", "ade_core", "storage", "trainer")),
    *("trainer/recipes/*.toml", "assets/page/**/*.*", "assets/guideline.md", "assets/drugs.csv"),
    *("assets/corpus/??.jsonl", "assets/corpus/README.md"),
)
_BUNDLE = (
    "*.safetensors",
    "manifest.json",
    "calibration.json",
    "evaluation.json",
    "dev_scores.json",
    "README.md",
)
_APP = "from ade_app.web import serve\n\nserve()\n"
_ZERO_GPU = '''\
import spaces

from ade_app.web import serve


@spaces.GPU
def unused() -> None:
    """ZeroGPU starts no Space without such a function. The models run on the host's CPUs."""


serve(device="cpu")
'''
_README = """\
---
title: ADE Workbench
sdk: gradio
sdk_version: {gradio}
python_version: "3.14"
app_file: app.py
hf_oauth: true
license: apache-2.0
preload_from_hub: {preload}
---

ADE Workbench finds adverse drug events in what patients write. It is a screening aid, not medical
advice. The cards in assets/classifier and assets/tagger give the terms of the models' data.
"""
type Files = Mapping[str, Path | bytes]


@dataclass(frozen=True)
class Deployment:
    space: str
    hardware: str = "cpu"
    public: bool = False
    reviewers: Sequence[str] = ()
    storage: bool = True

    @property
    def bucket(self) -> str:
        return f"{self.space}-reviews"


def check_id(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*/\w[\w.-]*", name, re.ASCII):
        raise UserError(f"'{name}' is no name on the Hub; write it as OWNER/NAME.")


def bundle_files(folder: Path, prefix: str = "") -> dict[str, Path]:
    backbone = load_bundle(folder).manifest.model.backbone
    if Path(backbone).is_absolute():
        raise UserError(
            f"The backbone of {folder.name} is a folder on this computer, which others lack; "
            "train on a backbone from the Hub."
        )
    return {
        prefix + path.name: path for pattern in _BUNDLE for path in sorted(folder.glob(pattern))
    }


def space_files(hardware: str, classifier: Path, tagger: Path) -> Files:
    """A Space installs requirements.txt before it has the code, so the code goes as files."""
    root = ASSETS.parent
    needs = [line for line in requires("ade-workbench") or () if "extra ==" not in line]
    gradio = next(line for line in needs if line.startswith("gradio")).partition("==")[2]
    backbones = {load_bundle(folder).manifest.model.backbone for folder in (classifier, tagger)}
    # The weights of a large backbone are on the Hub in five formats.
    preload = [
        f"{name} config.json,model.safetensors,tokenizer.json,tokenizer_config.json"
        for name in sorted(backbones)
        if name.startswith("FacebookAI/xlm-roberta")
    ]
    return {
        "README.md": _README.format(gradio=gradio, preload=json.dumps(preload)).encode(),
        "app.py": (_ZERO_GPU if hardware == "zerogpu" else _APP).encode(),
        "requirements.txt": "".join(f"{line}\n" for line in needs).encode(),
        **{
            p.relative_to(root).as_posix(): p
            for pattern in _PACKAGE
            for p in sorted(root.glob(pattern))
        },
        **bundle_files(classifier, "assets/classifier/"),
        **bundle_files(tagger, "assets/tagger/"),
    }


@contextmanager
def _hub(name: str) -> Iterator[HfApi]:
    try:
        yield HfApi()
    except (LocalTokenNotFoundError, HfHubHTTPError) as error:
        status = error.response.status_code if isinstance(error, HfHubHTTPError) else 401
        mend = {
            401: "sign in with `hf auth login`",
            402: "that needs a paid plan; on a free account, try --hardware zerogpu",
            403: "sign in with a token that may write there",
        }.get(status, "check the name, or try again later")
        raise UserError(f"The Hub refused {name} (status {status}); {mend}.") from error
    except HFValidationError as error:
        raise UserError(f"'{name}' is no name on the Hub; write it as OWNER/NAME.") from error
    except (HTTPError, ConnectionError) as error:
        raise UserError("huggingface.co cannot be reached; connect and try again.") from error


def _upload(api: HfApi, name: str, kind: str, files: Files, *, public: bool, own: str) -> None:
    """One commit, which also deletes the files there that match `own` and are not sent."""
    info = api.space_info(name) if kind == "space" else api.model_info(name)
    if not public and not info.private:
        raise UserError(f"{name} exists and is public; say --public, or choose another name.")
    if public and info.private:
        api.update_repo_settings(name, private=False, repo_type=kind)
    there = (file.rfilename for file in info.siblings or ())
    operations: list[CommitOperationAdd | CommitOperationDelete] = [
        *(
            CommitOperationDelete(file)
            for file in there
            if re.match(own, file) and file not in files
        ),
        *(CommitOperationAdd(file, content) for file, content in files.items()),
    ]
    api.create_commit(name, operations, repo_type=kind, commit_message="Upload from ADE Workbench")


def deploy(plan: Deployment, files: Files) -> str:
    with _hub(plan.space) as api:
        signed_in = api.whoami()["name"]
        address = api.create_repo(
            plan.space,
            repo_type="space",
            space_sdk="gradio",
            space_hardware=HARDWARE[plan.hardware],
            private=not plan.public,
            exist_ok=True,
        )
        own = r"(ade_app|ade_core|assets|storage|trainer)/"
        _upload(api, plan.space, "space", files, public=plan.public, own=own)
        if plan.reviewers or "ADE_REVIEWERS" not in api.get_space_variables(plan.space):
            api.add_space_variable(
                plan.space, "ADE_REVIEWERS", ",".join(plan.reviewers or [signed_in])
            )
        runtime = api.get_space_runtime(plan.space)
        if (runtime.requested_hardware == HARDWARE["zerogpu"]) != (plan.hardware == "zerogpu"):
            api.request_space_hardware(plan.space, HARDWARE[plan.hardware])
        volumes = runtime.volumes or []
        if plan.storage and all(volume.mount_path != MOUNT for volume in volumes):
            api.create_bucket(plan.bucket, private=True, exist_ok=True)
            if not api.bucket_info(plan.bucket).private:
                raise UserError(
                    f"The bucket {plan.bucket} is public; make it private, and deploy again."
                )
            bucket = Volume(type="bucket", source=plan.bucket, mount_path=MOUNT)
            api.set_space_volumes(plan.space, [*volumes, bucket])
            api.add_space_variable(plan.space, "ADE_LASTING", MOUNT)
    return str(address)


def push(folder: Path, name: str, *, public: bool) -> str:
    files = bundle_files(folder)
    with _hub(name) as api:
        address = api.create_repo(name, private=not public, exist_ok=True)
        _upload(api, name, "model", files, public=public, own=r"fold-\d+\.safetensors$")
    return str(address)

"""Finding a backbone or a bundle: a folder, the local Hub cache, or a download."""

import io
import re
from pathlib import Path
from typing import Any

from httpx2 import HTTPError
from huggingface_hub import (
    HfApi,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    snapshot_download,
    try_to_load_from_cache,
)
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from tqdm import tqdm

from ade_core.errors import UserError
from ade_core.progress import Progress, silent

_WEIGHTS = "model.safetensors"
_SMALL_FILES = re.compile(
    r"(config|tokenizer|tokenizer_config|special_tokens_map|vocab)\.json|(vocab|merges)\.txt"
    r"|sentencepiece\.bpe\.model"
)
_TIMEOUT_SECONDS = 20


def _unavailable(what: str, name: str, error: Exception) -> UserError:
    refused = any(
        isinstance(cause, HfHubHTTPError) and cause.response.status_code in (401, 403, 404)
        for cause in (error, error.__cause__)
    )
    if refused or isinstance(error, HFValidationError):
        return UserError(
            f"The {what} '{name}' is neither a folder nor a Hub repository open to you; check the "
            "name, or sign in with `hf auth login`."
        )
    if isinstance(error, OSError) and error.strerror and not isinstance(error, ConnectionError):
        return UserError(f"Cannot store the {what} '{name}' ({error.strerror}); check HF_HOME.")
    return UserError(
        f"The {what} '{name}' is not on this computer and huggingface.co cannot be reached; "
        "connect to the internet once and try again."
    )


def _download_backbone(name: str, progress: Progress) -> Path:
    listing = HfApi().model_info(name, timeout=_TIMEOUT_SECONDS)
    files = [file.rfilename for file in listing.siblings or ()]
    if _WEIGHTS not in files:
        raise UserError(f"The backbone '{name}' has no {_WEIGHTS}; choose one that has.")
    # Mirrors leave sizes out of the listing, but give them for a file.
    size = get_hf_file_metadata(hf_hub_url(name, _WEIGHTS), timeout=_TIMEOUT_SECONDS).size or 0
    task = f"Downloading {name} ({size / 1e9:.1f} GB, only this once), MB"
    received = 0

    class Unseen(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            kept = {key: options[key] for key in ("initial", "total") if key in options}
            super().__init__(**kept, file=io.StringIO())

    class Reporter(Unseen):
        def display(self, *args: Any, **options: Any) -> None:
            # A download may have two bars, for bytes received and bytes written.
            nonlocal received
            received = max(received, min(int(self.n), size))
            progress(task, received // 10**6, size // 10**6)

    progress(task, 0, size // 10**6)
    for file in filter(_SMALL_FILES.fullmatch, files):
        hf_hub_download(name, file, tqdm_class=Unseen)
    # The weights come last, so where they are, all is.
    return Path(hf_hub_download(name, _WEIGHTS, tqdm_class=Reporter)).parent


def fetch_backbone(name: str, progress: Progress = silent) -> Path:
    """The backbone's folder. Once it is on disk, the network is never asked again."""
    if Path(name).is_dir():
        return Path(name).resolve()
    try:
        cached = try_to_load_from_cache(name, _WEIGHTS)
        return (
            Path(cached).parent if isinstance(cached, str) else _download_backbone(name, progress)
        )
    except (OSError, HTTPError, HFValidationError) as error:
        raise _unavailable("backbone", name, error) from error


def fetch_bundle(name: str | Path) -> Path:
    if Path(name).is_dir():
        return Path(name)
    # A mistyped path is not sent to the Hub as a name.
    if isinstance(name, Path) or name.count("/") != 1 or Path(name).parent.is_dir():
        raise UserError(f"There is no bundle folder {name}; give a folder or a Hub id, owner/name.")
    try:
        return Path(snapshot_download(name, allow_patterns=["*.json", "*.safetensors", "*.md"]))
    except (OSError, HTTPError, HFValidationError) as error:
        raise _unavailable("bundle", name, error) from error

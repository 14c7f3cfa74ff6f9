"""Models on the hub: pinning a revision, and downloading it into the hub's own cache."""

import contextlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx2
from filelock import FileLock, Timeout
from huggingface_hub import (
    HfApi,
    constants,
    errors,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    snapshot_download,
    try_to_load_from_cache,
)
from huggingface_hub.file_download import repo_folder_name
from huggingface_hub.hf_api import ModelInfo, RepoFile
from huggingface_hub.utils.tqdm import disable_progress_bars
from tqdm.auto import tqdm

from deployments.disk import require_disk
from deployments.errors import Interrupted, Refused, SetupError
from deployments.weights import readers
from deployments.weights.description import DESCRIBING_FILES, describe
from deployments.weights.facts import OTHER_FOLDERS, SERVING_FILES, ModelFacts, is_needed
from deployments.weights.folder import needed_files

_TIMEOUT_SECONDS = 10
_UNREACHABLE = (httpx2.TransportError, errors.OfflineModeIsEnabled, errors.LocalEntryNotFoundError)
_FAILURES = (*_UNREACHABLE, errors.HfHubHTTPError, errors.HFValidationError)

disable_progress_bars()  # progress is reported in the service's status
# Mirrors advise a timeout of decades, and httpcore2 overflows on one of more than 24 days.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)


def describe_hub_model(model: str, revision: str | None, token: str | None = None) -> ModelFacts:
    try:
        info = HfApi().model_info(model, revision=revision, timeout=_TIMEOUT_SECONDS, token=token)
        commit = str(info.sha)
        sizes = _needed_files(model, commit, token)
        _check_access(model, info, token)
        # By the name asked for, so that the cache learns its commit for use without the hub.
        paths = [
            Path(hf_hub_download(model, name, revision=revision, token=token))
            for name in DESCRIBING_FILES.values()
            if name in sizes
        ]
    except _FAILURES as error:
        if isinstance(error, _UNREACHABLE) and (folder := _downloaded(model, revision)):
            if not readers.is_admitted(model, token):
                raise Refused.field("model", _explain(model, error)) from None
            sizes = {name: stat.st_size for name, stat in needed_files(folder).items()}
            return describe(model, folder.name, folder, sizes)
        if isinstance(error, errors.RepositoryNotFoundError | errors.GatedRepoError):
            readers.dismiss(model, token)
        field = "revision" if isinstance(error, errors.RevisionNotFoundError) else "model"
        raise Refused.field(field, _explain(model, error)) from None
    return describe(model, commit, paths[0].parent if paths else Path(), sizes)


def download(
    model: ModelFacts, report: Callable[[int, int], None], token: str | None = None
) -> Path:
    """The model's folder. Reports bytes done and bytes in all."""

    class Progress(tqdm):  # type: ignore[type-arg]
        def __init__(self, *args: Any, **options: Any) -> None:
            options.update(disable=False, mininterval=0.5)
            super().__init__(*args, **options)

        def display(self, *args: Any, **options: Any) -> None:
            pass

        def update(self, n: float = 1) -> None:
            if super().update(n) and self.unit == "B" and missing:
                report(min(int(self.n), missing), missing)

    if downloaded := _downloaded(model.id, model.revision):
        return downloaded
    _remove_fragments(model.id)
    try:
        sizes = _needed_files(model.id, model.revision, token)
        missing = sum(
            size
            for name, size in sizes.items()
            if not try_to_load_from_cache(model.id, name, revision=model.revision)
        )
        require_disk(Path(constants.HF_HUB_CACHE), missing, f"Downloading {model.id}", "HF_HOME")
        folder = snapshot_download(
            model.id,
            revision=model.revision,
            allow_patterns=list(sizes),
            tqdm_class=Progress,
            token=token,
        )
    except _FAILURES as error:
        raise (Interrupted if _may_pass(error) else SetupError)(
            _explain(model.id, error)
        ) from error
    return Path(folder)


def _may_pass(error: Exception) -> bool:
    if isinstance(error, errors.HfHubHTTPError):
        return error.response.is_server_error or error.response.status_code == 429
    return isinstance(error, _UNREACHABLE) and not constants.HF_HUB_OFFLINE


def _remove_fragments(model: str) -> None:
    """The hub client neither resumes nor removes what a killed download has left."""
    cache, name = Path(constants.HF_HUB_CACHE), repo_folder_name(repo_id=model, repo_type="model")
    for fragment in (cache / name / "blobs").glob("*.incomplete"):
        # A download that still runs holds this lock.
        lock = cache / ".locks" / name / f"{fragment.name.partition('.')[0]}.lock"
        with contextlib.suppress(Timeout), FileLock(lock, blocking=False):
            fragment.unlink(missing_ok=True)


def _check_access(model: str, info: ModelInfo, token: str | None) -> None:
    if info.gated:  # the hub client would answer a refusal with another workspace's download
        url = hf_hub_url(model, DESCRIBING_FILES["config"], revision=info.sha)
        get_hf_file_metadata(url, token=token, timeout=_TIMEOUT_SECONDS)
    if info.gated or info.private:
        readers.admit(model, token)
    else:
        readers.admit_everyone(model)


def _needed_files(model: str, commit: str, token: str | None) -> dict[str, int]:
    entries = HfApi().list_repo_tree(model, revision=commit, recursive=True, token=token)
    return {e.path: e.size for e in entries if isinstance(e, RepoFile) and is_needed(e.path)}


def _downloaded(model: str, revision: str | None) -> Path | None:
    """The cached copy, if it is whole."""
    try:
        folder = Path(
            snapshot_download(
                model,
                revision=revision,
                allow_patterns=list(SERVING_FILES),
                ignore_patterns=list(OTHER_FOLDERS),
                local_files_only=True,
            )
        )
    except errors.LocalEntryNotFoundError:
        return None
    # The hub client knows what is missing only after a download has begun, not after a look-up.
    shards = [path.name for path in folder.glob("model*.safetensors")]
    numbered = re.search(r"-of-(\d+)\.", shards[0]) if shards else None
    return folder if len(shards) >= (int(numbered[1]) if numbered else 1) else None


def _explain(model: str, error: Exception) -> str:
    token = "save a token of that account in the workspace's Secrets, or set HF_TOKEN"
    match error:
        case errors.HFValidationError():
            return f"{model!r} is neither a hub id, such as Qwen/Qwen3-8B, nor an absolute path."
        case errors.GatedRepoError():
            page = f"{constants.ENDPOINT}/{model}"
            return f"{model} is gated. Accept its terms at {page}, then {token}."
        case errors.RevisionNotFoundError():
            return f"{model} has no such branch, tag or commit. Leave this empty for the latest."
        case errors.RepositoryNotFoundError():
            return (
                f"The hub has no model {model}. Check the spelling. "
                f"If it is private to an account, {token}."
            )
        case errors.HfHubHTTPError():
            return (
                f"The hub answered {error.response.status_code} for {model}. Check the spelling "
                "and that the workspace's hub token, or else HF_TOKEN, may read it. "
                "Or set HF_ENDPOINT to a mirror that has it."
            )
    return (
        f"Cannot reach the hub at {constants.ENDPOINT}, and {model} is not downloaded "
        "for this workspace. "
        "Check the network, set HF_ENDPOINT to a mirror, or use a model folder."
    )

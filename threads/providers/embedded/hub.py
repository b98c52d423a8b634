"""Lists and fetches the files of a Hugging Face repository, for every model that runs here."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx2
from filelock import FileLock
from huggingface_hub import HfApi, RepoFile, constants, get_session, hf_hub_url
from huggingface_hub.errors import HFValidationError, OfflineModeIsEnabled
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from threads.errors import InputError, ServiceError
from threads.progress import Advance, progress_bar

# The variable of this name is read once, on import, which may have happened already.
constants.HF_HUB_DISABLE_TELEMETRY = True


def shared_file(repo: str, revision: str, name: str) -> Path:
    """A file of one commit, kept in the Hugging Face cache, where other programs may have it."""
    home = Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}")
    if not (path := home / "snapshots" / revision / name).is_file():
        file = list_files(repo, revision)[name]
        path.parent.mkdir(parents=True, exist_ok=True)
        label = f"Downloading {repo}/{name}"
        with FileLock(home / "routedesk.lock"), progress_bar(label, file.size) as advance:
            download(repo, file, path.parent, advance, revision)
    return path


def list_files(repo: str, revision: str | None = None) -> dict[str, RepoFile]:
    with _explained(repo):
        entries = HfApi().list_repo_tree(repo, recursive=True, revision=revision)
        return {entry.path: entry for entry in entries if isinstance(entry, RepoFile)}


def download(
    repo: str, file: RepoFile, folder: Path, advance: Advance, revision: str | None = None
) -> Path:
    """Fetch a file into `folder`, going on from where an earlier attempt stopped.

    `hf_hub_download` starts again from nothing after an interruption, and these files are large.
    """
    target = folder / Path(file.path).name
    partial = folder / f"{file.blob_id}.partial"
    if target.exists() and _is_intact(target, file):
        advance(file.size)
        return target
    with _explained(repo), partial.open("ab") as out:
        have = out.tell()
        advance(have)
        if have < file.size:
            headers = build_hf_headers() | {"Accept-Encoding": "identity"}
            with get_session().stream(
                "GET",
                hf_hub_url(repo, file.path, revision=revision),
                headers=headers | ({"Range": f"bytes={have}-"} if have else {}),
                follow_redirects=True,
                timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
            ) as response:
                if response.raise_for_status().status_code != httpx2.codes.PARTIAL_CONTENT:
                    out.truncate(0)
                    advance(-have)
                for chunk in response.iter_bytes():
                    advance(out.write(chunk))
    if not _is_intact(partial, file):
        partial.unlink()
        raise ServiceError(f"{file.path} of {repo} arrived damaged. Try again.", retryable=True)
    return partial.replace(target)


def _is_intact(path: Path, file: RepoFile) -> bool:
    if file.lfs is None:
        return path.stat().st_size == file.size
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest() == file.lfs.sha256


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    try:
        yield
    except (httpx2.HTTPError, OfflineModeIsEnabled, HFValidationError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if isinstance(error, HFValidationError) or status in (401, 403, 404):
            raise InputError(
                f"The model {repo} is not a file or folder here, nor a repository that you may "
                "read on huggingface.co. Check the name, or set HF_TOKEN if it is gated."
            ) from error
        raise ServiceError(
            f"The model {repo} could not be downloaded ({status or type(error).__name__}). "
            "Check the connection and try again: the download goes on from where it stopped.",
            retryable=True,
        ) from error

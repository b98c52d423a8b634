"""Finds the GGUF files for a source, downloading and converting it into the cache once."""

import hashlib
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from threads.errors import InputError
from threads.folders import cache_folder
from threads.progress import Advance, console, progress_bar

if TYPE_CHECKING:
    from threads.providers.embedded.convert import Converter

Checkpoint = Callable[[], None]
"""Called often during slow work. It raises once nobody waits for the result."""

_QUANTISATIONS = ("Q4_K_M", "Q4_0", "Q4_K_S", "Q5_K_M", "Q6_K", "Q8_0")
_LATER_SHARD = re.compile(r"-(?!00001)\d{5}-of-\d{5}\.gguf$")
_SHARD = re.compile(r"-\d{5}-of-\d{5}\.gguf$")
_WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
_PROJECTOR_QUANTISATIONS = ("q8_0", "f16", "bf16")
_NOT_A_NAME = re.compile(r"mmproj|model|ud|i?q\d(_\w{1,3}){0,2}|(b|mx)?fp?\d+")
_REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:[:/](.+))?")


def model_file(source: str, checkpoint: Checkpoint) -> Path:
    path = Path(source).expanduser()
    try:
        if path.is_file():
            return path
        if path.is_dir():
            return _from_folder(path.resolve(), checkpoint)
        named = _REPOSITORY.fullmatch(source)
        if named is None or named[1].lower().endswith(".gguf"):
            raise InputError(
                f"There is no model at {source}. Give the path of a GGUF file or of a folder, "
                "or a repository on huggingface.co as OWNER/NAME."
            )
        return _cached(
            source, source, lambda work: _from_hub(named[1], named[2], work, checkpoint), checkpoint
        )
    except OSError as error:
        raise InputError(
            f"The model {source} could not be put in the cache: {error}. "
            "Make room, or set ROUTEDESK_CACHE to a folder that you can write to."
        ) from error


def projector_of(model: Path) -> Path | None:
    """The file beside a model that lets it see."""
    name = _pick_projector(model.name, [path.name for path in model.parent.glob("*.gguf")])
    return model.with_name(name) if name else None


def _cached(source: str, key: str, build: Callable[[Path], None], checkpoint: Checkpoint) -> Path:
    """A model's folder gets its name only when it is whole, so reading it needs no lock."""
    label = re.sub(r"[^\w.-]+", "-", Path(source).name)[:80]
    name = f"{label}-{hashlib.sha256(key.encode()).hexdigest()[:8]}"
    folder = cache_folder() / "models" / name
    if not any(folder.glob("*.gguf")):
        with _locked(folder.with_name(f"{name}.lock"), source, checkpoint):
            if not any(folder.glob("*.gguf")):
                work = folder.with_name(f"{name}.partial")
                work.mkdir(exist_ok=True)
                build(work)
                for spent in [path for path in work.iterdir() if path.suffix != ".gguf"]:
                    spent.unlink()
                shutil.rmtree(folder, ignore_errors=True)
                work.rename(folder)
    return min(path for path in folder.glob("*.gguf") if not _is_projector(path.name))


def _locked(path: Path, source: str, checkpoint: Checkpoint) -> AbstractContextManager[object]:
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    with suppress(Timeout):
        return lock.acquire(timeout=0.2)
    console.print(f"Waiting for another process to fetch {source}", markup=False)
    while True:
        checkpoint()
        with suppress(Timeout):
            return lock.acquire(timeout=0.2)


def _from_folder(folder: Path, checkpoint: Checkpoint) -> Path:
    names = sorted(path.name for path in folder.iterdir())
    if ggufs := _pick_gguf(str(folder), names, None):
        return folder / ggufs[0]
    from threads.providers.embedded.convert import Converter

    weights = [folder / name for name in _pick_weights(str(folder), names)]

    def build(work: Path) -> None:
        _convert(Converter(folder, str(folder)), weights, work, checkpoint)

    key = repr([(str(path), path.stat().st_mtime_ns) for path in weights])
    return _cached(str(folder), key, build, checkpoint)


def _from_hub(repo: str, wanted: str | None, work: Path, checkpoint: Checkpoint) -> None:
    from threads.providers.embedded import hub
    from threads.providers.embedded.convert import DESCRIPTION_FILES, Converter

    files = hub.list_files(repo)

    def fetch(names: Sequence[str]) -> list[Path]:
        size = sum(files[name].size for name in names)
        with _progress(f"Downloading {repo}", size, checkpoint) as advance:
            return [hub.download(repo, files[name], work, advance) for name in names]

    if ggufs := _pick_gguf(repo, files, wanted):
        projector = _pick_projector(ggufs[0], [name for name in files if name.endswith(".gguf")])
        fetch([*ggufs, projector] if projector else ggufs)
        return
    weights = _pick_weights(repo, files)
    for name in files.keys() & DESCRIPTION_FILES:
        hub.download(repo, files[name], work, lambda _: checkpoint())
    converter = Converter(work, repo)
    _convert(converter, fetch(weights), work, checkpoint)


def _convert(
    converter: "Converter", weights: Sequence[Path], work: Path, checkpoint: Checkpoint
) -> None:
    size = sum(path.stat().st_size for path in weights)
    with _progress("Converting the model", size, checkpoint) as advance:
        converter.write(weights, work, advance)


def _pick_gguf(source: str, names: Collection[str], wanted: str | None) -> list[str]:
    """The shards of one quantisation, in order, or nothing where there is no GGUF file."""
    models = [
        name
        for name in sorted(names, key=lambda name: (len(name), name))
        if name.endswith(".gguf") and not _is_projector(name) and not _LATER_SHARD.search(name)
    ]
    labels = (re.escape(label) for label in ([wanted] if wanted else _QUANTISATIONS))
    patterns = (rf"(?i)(^|[-_./]){label}($|[-./])" for label in labels)
    matches = [name for pattern in patterns for name in models if re.search(pattern, name)]
    if not matches and not wanted and len(models) <= 1:
        matches = models
    elif not matches:
        raise InputError(
            f"{source} has no GGUF file for {wanted or 'a usual quantisation'}. "
            + (f"Name one of: {', '.join(models)}." if models else "Give its name alone.")
        )
    if not matches:
        return []
    return sorted(name for name in names if _SHARD.sub("", name) == _SHARD.sub("", matches[0]))


def _pick_projector(model: str, ggufs: Collection[str]) -> str | None:
    """One that bears the model's name or, where there is no other model, no name.

    Another model's projector may load without complaint, and make this one see nonsense.
    """
    projectors = sorted(filter(_is_projector, ggufs))
    is_alone = all(_family(name) == _family(model) for name in ggufs if name not in projectors)
    named = [name for name in projectors if _family(name) == _family(model)]
    fitting = named or [name for name in projectors if is_alone and not _family(name)]
    small = (name for kind in _PROJECTOR_QUANTISATIONS for name in fitting if kind in _words(name))
    return next(small, fitting[0] if fitting else None)


def _is_projector(name: str) -> bool:
    return "mmproj" in name.lower()


def _family(name: str) -> list[str]:
    """What is left of a file's name without its quantisation and shard."""
    return [word for word in _words(name) if not _NOT_A_NAME.fullmatch(word)]


def _words(name: str) -> list[str]:
    stem = Path(_SHARD.sub(".gguf", name)).stem.lower()
    return re.findall(r"i?q\d(?:_[a-z\d]{1,3}){0,2}\b|[^\W_]+", stem)


def _pick_weights(source: str, names: Collection[str]) -> list[str]:
    if weights := sorted(filter(_WEIGHTS.fullmatch, names)):
        return weights
    raise InputError(f"{source} holds no GGUF file and no model.safetensors. Name another model.")


@contextmanager
def _progress(label: str, size: int, checkpoint: Checkpoint) -> Iterator[Advance]:
    with progress_bar(label, size) as advance:

        def step(done: int) -> None:
            checkpoint()
            advance(done)

        yield step

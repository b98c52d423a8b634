"""Files on their way to a case. They are read in the background, and kept if that goes wrong."""

import asyncio
import hashlib
import mimetypes
import secrets
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import Literal, Self

from analysts.documents import Document, read_bytes
from analysts.documents.files import JUNK
from analysts.documents.limits import MAX_CASE_BYTES
from analysts.documents.pacing import reporting, side_by_side
from threads.errors import InputError, RoutedeskError, describe, log
from threads.records import now

KEPT_SECONDS = 24 * 3600
MOST_HELD_BYTES = MAX_CASE_BYTES
_READ_AT_ONCE = 4

Deliver = Callable[[Sequence[Document]], Awaitable[str]]
"""Gives the documents to a case, and returns its id."""


@dataclass
class File:
    name: str
    data: bytes
    digest: str
    documents: Sequence[Document] = ()
    fault: str = ""
    progress: str = ""

    @classmethod
    def of(cls, name: str, data: bytes) -> Self:
        """A client's name for a file only ever labels it. Some send a whole path."""
        return cls(PureWindowsPath(name).name or "file", data, hashlib.sha256(data).hexdigest())


@dataclass
class Upload:
    id: str
    """Made for the form that sent it, so that sending that form again makes no second case."""
    team: str
    case: str
    """The case that it is for or, once `delivered`, the one that it began."""
    typed: Mapping[str, str]
    files: list[File]
    state: Literal["reading", "held", "delivered", "discarded"] = "reading"
    error: str = ""
    """Why it is held, if not for a file that cannot be read."""
    sent_at: int = field(default_factory=now)
    settled: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def title(self) -> str:
        names = [file.name for file in self.files]
        more = f" and {len(names) - 2} more" * (len(names) > 2)
        return self.typed.get("name", "").strip() or ", ".join(names[:2]) + more or "Pasted text"

    @property
    def is_open(self) -> bool:
        return self.state in ("reading", "held")

    def repeats(self, earlier: "Upload") -> bool:
        """The same form with any of the same files, or the same files while they are being read."""
        ours, theirs = ({file.digest for file in each.files} for each in (self, earlier))
        is_same_text = self.typed.get("text") == earlier.typed.get("text")
        if self.id == earlier.id:
            return bool(ours & theirs) or (ours == theirs and is_same_text)
        is_same_case = (self.team, self.case) == (earlier.team, earlier.case)
        return earlier.state == "reading" and is_same_case and bool(ours) and ours == theirs


class Uploads:
    """They are held in memory: nothing is stored until there is a case to store it with."""

    def __init__(self) -> None:
        self._uploads: dict[str, Upload] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        # Threads of their own, so that slow scans never keep a page waiting for one.
        self._readers = ThreadPoolExecutor(_READ_AT_ONCE, "uploads")

    def find(self, id: str) -> Upload | None:
        return self._current().get(id)

    def open(self) -> list[Upload]:
        """The newest first."""
        return [upload for upload in reversed(self._current().values()) if upload.is_open]

    def begin(self, upload: Upload, deliver: Deliver) -> Upload:
        """Returns the upload, or the earlier one that it repeats. It replaces one that is held."""
        others = [u for u in self._current().values() if (u.id, u.state) != (upload.id, "held")]
        for earlier in others:
            if earlier.state in ("reading", "delivered") and upload.repeats(earlier):
                return earlier
        if sum(len(f.data) for each in (upload, *others) for f in each.files) > MOST_HELD_BYTES:
            raise InputError(
                "The server holds as many unread files as it can. Send these again when the "
                "uploads at the top of the queue are done, or discard some of those."
            )
        if any(each.id == upload.id for each in others):
            upload.id = new_id()
        self._uploads[upload.id] = upload
        task = asyncio.create_task(self._take_in(upload, deliver))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return upload

    def discard(self, upload: Upload) -> None:
        if upload.is_open:
            _close(upload, "discarded")

    def _current(self) -> dict[str, Upload]:
        since = now() - KEPT_SECONDS
        self._uploads = {id: each for id, each in self._uploads.items() if each.sent_at > since}
        return self._uploads

    async def _take_in(self, upload: Upload, deliver: Deliver) -> None:
        try:
            loop = asyncio.get_running_loop()
            documents = await loop.run_in_executor(self._readers, _read_all, upload)
            if upload.state == "reading" and not any(file.fault for file in upload.files):
                upload.case = await deliver(documents)
                _close(upload, "delivered")
        except RoutedeskError as error:
            upload.error = str(error)
        except Exception as error:
            log.error("An upload failed: %s", describe(error))
            upload.error = "The server met a fault, which its log names. Try again."
        finally:
            if upload.state == "reading":
                upload.state = "held"
            upload.settled.set()


def new_id() -> str:
    return secrets.token_hex(12)


def distinct(files: Iterable[File]) -> list[File]:
    """Each content once, and none of what a system leaves in folders."""
    found: dict[str, File] = {}
    for file in files:
        if not JUNK.fullmatch(file.name.lower()):
            found.setdefault(file.digest if file.data else file.name, file)
    return list(found.values())


def _close(upload: Upload, state: Literal["delivered", "discarded"]) -> None:
    upload.state = state
    upload.files = [File(file.name, b"", file.digest) for file in upload.files]


def _read_all(upload: Upload) -> list[Document]:
    def read(file: File) -> None:
        def tell(line: str) -> None:
            if upload.state != "reading":
                raise InputError("The reading was stopped.")
            file.progress = line.replace(f" {file.name},", "", 1)

        try:
            if not file.documents:
                tell("Reading")
                with reporting(file.name, tell):
                    file.documents = read_bytes(file.name, file.data)
        except InputError as error:
            file.fault = str(error)

    def is_picture(file: File) -> bool:
        return (mimetypes.guess_type(file.name)[0] or "").startswith("image/")

    # Small files first, so that a bad one is named without waiting for the scans.
    side_by_side(read, sorted(upload.files, key=lambda file: len(file.data)), slow=is_picture)
    return [document for file in upload.files for document in file.documents]

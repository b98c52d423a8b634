"""What a client may send. The OpenAPI document is made from these classes."""

import base64
from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, StrictBool
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import Request

from analysts.documents.limits import MAX_FILES
from router.results import Decision, Status
from router.server.parsing import Body, parse, parse_json
from router.server.refusals import RequestError

B = TypeVar("B", bound=Body)

LONGEST_WAIT = 60
MOST_CORRECTIONS = 1_000
_LONGEST_PART = 32_000_000


def _decoded(given: object) -> object:
    if not isinstance(given, str):
        return given
    try:
        return base64.b64decode("".join(given.split()), validate=True)
    except ValueError:
        raise ValueError("it must be the file's bytes in base64") from None


class Sent(Body):
    model_config = ConfigDict(use_attribute_docstrings=True)


class File(Sent):
    name: str = Field(min_length=1, max_length=1_000)
    """Only a label. Any folders in it are dropped."""
    content: Annotated[bytes, BeforeValidator(_decoded)] = Field(
        json_schema_extra={"format": "byte", "contentEncoding": "base64"}
    )


class WithFiles(Sent):
    """It may also come as a multipart form."""

    files: list[File] = Field(default_factory=list, max_length=MAX_FILES)
    text: str | None = None
    """A document that is already text."""

    @property
    def named_files(self) -> Sequence[tuple[str, bytes]]:
        return [(PureWindowsPath(each.name).name or "file", each.content) for each in self.files]


class Submission(WithFiles):
    team: str
    goal: str | None = None
    name: str | None = None
    """What people at the desk see it called."""
    key: str | None = None
    """Your own id for the case. The same request again gives the same case, and costs nothing.
    It may also be sent as the header `Idempotency-Key`."""


class Named(Sent):
    by: str | None = None
    """Who acts. A token's own user takes its place."""

    def signed(self) -> dict[str, Any]:
        """An act that needs a name, as the library's arguments."""
        if not self.by:
            raise RequestError("Say who does this, in `by`.", "by", "missing_required_parameter")
        return self.model_dump()


class Cancelling(Named):
    reason: str = ""


class Act(Named):
    revision: int | None = Field(default=None, ge=0)
    """With it, the act is refused if the case has changed since that revision was read."""


class Explained(Act):
    reason: str = ""


class Justified(Act):
    reason: str


class Addition(WithFiles, Explained):
    replaces: str | None = None
    """The name of a document that goes. One with the same name as a new file goes anyway."""
    keep_both: bool = False
    """Keep a document that has the same name as a new file."""


class Corrections(Justified):
    values: dict[str, str] = Field(min_length=1, max_length=MOST_CORRECTIONS)
    """By field or address, such as `pay_stub[2].gross_pay`, each value as a person types it."""


class Signing(Explained):
    decision: Decision


class Waiving(Justified):
    check: str
    """A check's `id`, or its `name` for all that are open."""
    withdraw: StrictBool = False


class Rechecking(Explained):
    dry_run: StrictBool = False


class Answering(Act):
    answer: str = ""
    approve: StrictBool | None = None
    """For a call that waits for approval."""
    question: str | None = None
    """The `key` of one of the case's `questions`. By default, the first."""


class Asking(Sent):
    message: str


class Nothing(Sent):
    pass


class Waiting(Sent):
    wait: float = Field(default=0, ge=0, le=LONGEST_WAIT)
    """For how many seconds to hold the reply back while the case is running."""


class Fetching(Sent):
    name: str
    """As the result's `files` has it."""


class Looking(Waiting):
    revision: int | None = Field(default=None, ge=0, lt=2**31)
    """The case as it was then."""


class Listing(Sent):
    status: Status | None = None
    team: str = ""
    search: str = ""
    page: int = Field(default=1, ge=1, lt=2**31)


async def read_body(request: Request, model: type[B]) -> B:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await run_in_threadpool(parse_json, model, await request.body())
    if not issubclass(model, WithFiles):
        raise RequestError("Send this as JSON.", code="unsupported_media_type", status=415)
    data: dict[str, Any] = {"files": []}
    async with request.form(
        max_files=MAX_FILES, max_fields=20, max_part_size=_LONGEST_PART
    ) as form:
        for name, value in form.multi_items():
            if isinstance(value, UploadFile) != (name == "files"):
                raise RequestError(
                    "Send each file, and nothing else, as a part named `files`.", name
                )
            if isinstance(value, UploadFile):
                data[name].append({"name": value.filename or "file", "content": await value.read()})
            elif data.setdefault(name, value) != value:
                raise RequestError(f"The form gives `{name}` twice. Keep one.", name)
    return parse(model, data)

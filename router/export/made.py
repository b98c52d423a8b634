"""Hands out the files that tools made. A model wrote them, so none may ever run as a page."""

import base64
import io
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from urllib.parse import quote

from PIL import Image

from analysts.documents.limits import MAX_PIXELS
from analysts.tools.files import File

OPAQUE = "application/octet-stream"
EXPORTED_BYTES = 25_000_000
_LONGEST_SIDE = 1400


def attachment(name: str) -> dict[str, str]:
    """The headers of a download."""
    last = quote(PurePosixPath(name).name, safe="")
    return {"content-disposition": f"attachment; filename*=UTF-8''{last}"}


def preview(data: bytes) -> bytes | None:
    """A new PNG that has only the picture's pixels, if these bytes are a picture."""
    try:
        with Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP")) as image:
            if image.width * image.height > MAX_PIXELS:
                return None
            pixels = image.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    pixels.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    pixels.info.clear()
    pixels.save(encoded := io.BytesIO(), "PNG", compress_level=3)
    return encoded.getvalue()


def exported(files: Sequence[File]) -> Iterator[File]:
    """Those that a page has room to hold."""
    room = EXPORTED_BYTES
    for file in files:
        if file.size <= room:
            room -= file.size
            yield file


def addresses(data: bytes) -> tuple[str, str | None]:
    """For a page that stands alone: the `data:` address of the file, and of its preview."""
    picture = preview(data)
    return _address(OPAQUE, data), _address("image/png", picture) if picture else None


def _address(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"

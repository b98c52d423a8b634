"""Photos and scans. Each frame of a TIFF is a page."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from PIL import Image, ImageOps, ImageSequence

from analysts.documents import limits
from analysts.documents.model import Extracted, Page, UnreadableError
from analysts.documents.pacing import report_page, side_by_side
from analysts.documents.page import ocr
from analysts.documents.page.layout import lay_out
from threads.errors import InputError, require_extra

SHOWN_SIDE = 2000
_LARGEST_PNG = 1_000_000
_SMALL_PRINT_PIXELS = 11
_FORMATS: tuple[str, ...] = ("PNG", "JPEG", "GIF", "TIFF", "WEBP", "AVIF", "BMP")
_HEIC = re.compile(rb"....ftyp(?!avi)", re.S)


def read_picture(data: bytes) -> Extracted:
    count = _count_frames(data)

    def read(number: int) -> tuple[Page, bool]:
        report_page(number, count)
        frame = open_frame(data, number)
        words, unread = ocr.read_words(frame, frame.size)
        small = bool(words) and median(word.size for word in words) < _SMALL_PRINT_PIXELS
        return lay_out(number, words, frame.size).but(unread=unread, scanned=True), small

    pages = side_by_side(read, range(1, count + 1), slow=lambda _: count > 1)
    warnings = (
        f"Page {page.number}: the print is so small that OCR may have misread digits. "
        "Check them against the picture, or give a sharper scan."
        for page, small in pages
        if small
    )
    return Extracted(tuple(page for page, _ in pages), tuple(warnings))


def _count_frames(data: bytes) -> int:
    """Checks the limits on the way, so that no page is read of a file that will be refused."""
    with _open(data) as image:
        frames = ImageSequence.Iterator(image) if image.format == "TIFF" else [image]
        for count, frame in enumerate(frames, 1):
            limits.check(count, limits.MAX_PAGES, "pages")
            limits.check(frame.width * frame.height, limits.MAX_PIXELS, "pixels")
    return count


def open_frame(data: bytes, number: int) -> Image.Image:
    """One frame as a viewer shows it: upright, on white, and of a bounded size."""
    with _open(data) as image:
        if number > 1:  # A HEIC file opens at its main picture, which need not be its first.
            image.seek(number - 1)
        limits.check(image.width * image.height, limits.MAX_PIXELS, "pixels")
        image.draft("RGB", (SHOWN_SIDE, SHOWN_SIDE))
        across, down = image.info.get("dpi", (0, 0))
        ImageOps.exif_transpose(image, in_place=True)
        frame = image.point(lambda level: level / 256) if image.mode.startswith("I") else image
        # A large scan is made small before it is given four bytes to a pixel.
        grey = frame.mode in ("1", "L") and not frame.has_transparency_data
        if frame.mode != "RGB" or frame.has_transparency_data:
            frame = frame.convert("L" if grey else "RGBA")
        if down and 1.5 < across / down < 2.5:  # A fax has half as many rows to the inch.
            frame = frame.resize((frame.width, frame.height * 2))
        longest = round(max(frame.size) * ocr.best_zoom(frame.size))
        frame.thumbnail((longest, longest))
        frame = frame.convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", frame.size, "white"), frame).convert("RGB")


@contextmanager
def _open(data: bytes) -> Iterator[Image.Image]:
    formats = _FORMATS
    if _HEIC.match(data):
        try:
            require_extra("ocr", "A HEIC picture", "pillow_heif")
        except InputError as error:
            raise UnreadableError(str(error)) from error
        import pillow_heif

        pillow_heif.register_heif_opener()
        formats += ("HEIF",)
    try:
        with Image.open(io.BytesIO(data), formats=formats) as image:
            yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise limits.too_large(limits.MAX_PIXELS, "pixels") from error
    except (OSError, EOFError, SyntaxError, ValueError) as error:
        raise UnreadableError("it is corrupt: it is not a whole picture. Save it again.") from error


def encode(image: Image.Image) -> bytes:
    """PNG keeps print sharp. A photo, which PNG would make huge, goes as JPEG."""
    image.thumbnail((SHOWN_SIDE, SHOWN_SIDE))
    image.save(output := io.BytesIO(), "PNG", compress_level=3)
    if output.tell() > _LARGEST_PNG:
        image.save(output := io.BytesIO(), "JPEG", quality=85)
    return output.getvalue()

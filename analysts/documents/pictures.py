"""Photos and scans. Each frame of a TIFF is a page."""

import io
from statistics import median

from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from analysts.documents import limits, ocr
from analysts.documents.layout import lay_out
from analysts.documents.model import Extracted, Page
from analysts.documents.pacing import report_page, side_by_side

SHOWN_SIDE = 2000
_LARGEST_PNG = 1_000_000
_SMALL_PRINT_PIXELS = 11
_FORMATS = ("PNG", "JPEG", "GIF", "TIFF", "WEBP", "AVIF", "BMP")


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
        image.seek(number - 1)
        limits.check(image.width * image.height, limits.MAX_PIXELS, "pixels")
        image.draft("RGB", (SHOWN_SIDE, SHOWN_SIDE))
        across, down = image.info.get("dpi", (0, 0))
        frame = ImageOps.exif_transpose(image)
    if frame.mode.startswith("I"):
        frame = frame.point(lambda level: level / 256)
    frame = frame.convert("RGBA")
    if down and 1.5 < across / down < 2.5:  # A fax has half as many rows to the inch as columns.
        frame = frame.resize((frame.width, frame.height * 2))
    longest = round(max(frame.size) * ocr.best_zoom(frame.size))
    frame.thumbnail((longest, longest))
    return Image.alpha_composite(Image.new("RGBA", frame.size, "white"), frame).convert("RGB")


def _open(data: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(data), formats=_FORMATS)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise limits.too_large(limits.MAX_PIXELS, "pixels") from error
    except UnidentifiedImageError as error:
        raise ValueError("not a whole picture") from error


def encode(image: Image.Image) -> bytes:
    """PNG keeps print sharp. A photo, which PNG would make huge, goes as JPEG."""
    image.thumbnail((SHOWN_SIDE, SHOWN_SIDE))
    image.save(output := io.BytesIO(), "PNG", compress_level=3)
    if output.tell() > _LARGEST_PNG:
        image.save(output := io.BytesIO(), "JPEG", quality=85)
    return output.getvalue()

"""Photos and scans. Each frame of a TIFF is a page."""

import io
from statistics import median

from PIL import Image, ImageOps, UnidentifiedImageError

from analysts.documents import limits, ocr
from analysts.documents.layout import lay_out
from analysts.documents.model import Extracted, Page

SHOWN_SIDE = 2000
_LARGEST_PNG = 1_000_000
_SMALL_PRINT_PIXELS = 11
_FORMATS = ("PNG", "JPEG", "GIF", "TIFF", "WEBP", "AVIF", "BMP")


def read_picture(data: bytes) -> Extracted:
    with _open(data) as image:
        count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
    limits.check(count, limits.MAX_PAGES, "pages")
    pages, warnings = [], []
    for number in range(1, count + 1):
        frame = open_frame(data, number)
        words, unread = ocr.read_words(frame, frame.size)
        text, spans = lay_out(words, frame.size)
        pages.append(Page(number=number, text=text, unread=unread, scanned=True, spans=spans))
        if words and median(word.size for word in words) < _SMALL_PRINT_PIXELS:
            warnings.append(
                f"Page {number}: the print is so small that OCR may have misread digits. "
                "Check them against the picture, or give a sharper scan."
            )
    return Extracted(tuple(pages), tuple(warnings))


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

"""PDF pages: from the text layer where it tells the truth, and by OCR where it does not."""

import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import mode
from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from analysts.documents import limits
from analysts.documents.model import Extracted, Page, UnreadableError
from analysts.documents.pacing import report_page, side_by_side
from analysts.documents.page import marks, ocr
from analysts.documents.page.layout import Rect, Word, holds, lay_out, whole_words
from analysts.documents.page.ticks import BOXES, Ink, with_ticks
from analysts.documents.readers.pdf import forms, screening
from analysts.documents.readers.pdf.glyphs import SYMBOL, UNMAPPED, Canvas, Run, read_runs
from analysts.documents.readers.pictures import SHOWN_SIDE
from analysts.documents.text import invisible_characters, left_out

# pdfium may be used by one thread at a time, even for different documents.
_PDFIUM = threading.RLock()
_SIDE = 1200
_PAGES_TO_A_REPORT = 50
_MOST_PIXELS = 16_000_000
_BOX_POINTS = (4.5, 19)
_PICTURE_SHARE = 0.04
# A few pictures this small are logos, seals and signatures.
_LOGO_SHARE, _MOST_LOGOS = 0.03, 4
_NOISE = re.compile(r"""[!"#&'+;<>?@\\^`{}~\xa1-\xbf]""")
_OUTLINE_SEGMENTS = 3_000
# Sharp pixels at `_SIDE`: what one letter of body text makes, and what a line or two do.
_LETTER_DETAIL = 25
_NOTABLE_DETAIL = 1_500
_SHARP = [0] * 90 + [255] * 166
# Letters bend at every few pixels. Rules and shaded rows do not.
_BENDS = ImageFilter.Kernel((3, 3), (1, 0, -1, 0, 0, 0, -1, 0, 1), scale=1, offset=128)
_BENT = [255 * (abs(level - 128) > 12) for level in range(256)]


class _Sheet(NamedTuple):
    """All that pdfium is needed for on one page, so that OCR can run without the lock."""

    number: int
    words: list[Word]
    warnings: list[str]
    size: tuple[int, int]
    scanned: bool = False
    picture: Image.Image | None = None
    """What the words leave unread."""
    essential: bool = False
    """The picture is the greater part of the page, or stands for garbled text."""
    unread: str | None = None


def read_pdf(data: bytes) -> Extracted:
    with _opened(data) as document:
        with _PDFIUM:
            count, has_files = len(document), document.count_attachments()
        limits.check(count, limits.MAX_PAGES, "pages")
        screening.check(data)
        read = side_by_side(_read_page, _sheets(document, count), slow=lambda s: bool(s.picture))
    warnings = [warning for _, notes in read for warning in notes]
    if has_files:
        warnings.append("Files attached inside the PDF were not read. Extract any that matter.")
    return Extracted(tuple(page for page, _ in read), tuple(warnings))


def render_page(data: bytes, number: int) -> Image.Image:
    with _opened(data) as document, _PDFIUM:
        page, _ = forms.open_page(document, number)
        return Canvas(page, SHOWN_SIDE / max(page.get_size())).draw(grey=False)


def text_layer(data: bytes, number: int) -> Page:
    with _opened(data) as document:
        sheet = _sheet(document, number)
    return lay_out(number, sheet.words, sheet.size)


@contextmanager
def _opened(data: bytes) -> Iterator[pdfium.PdfDocument]:
    with _PDFIUM:
        try:
            document = pdfium.PdfDocument(data)
        except pdfium.PdfiumError as error:
            if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
                raise UnreadableError("it is encrypted. Save a copy without a password.") from error
            raise UnreadableError("it is corrupt. Save or export it again.") from error
    try:
        with _PDFIUM:
            if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
                raise UnreadableError("it is a dynamic XFA form. Print it to PDF from Acrobat.")
            document.init_forms()
        yield document
    finally:
        with _PDFIUM:
            document.close()


def _sheets(document: pdfium.PdfDocument, count: int) -> Iterator[_Sheet]:
    characters = 0
    for number in range(1, count + 1):
        try:
            sheet = _sheet(document, number)
        except pdfium.PdfiumError:
            sheet = _Sheet(number, [], [], (1, 1), unread="The page is corrupt. Export it again.")
        characters += _letters(sheet.words)
        limits.check(characters, limits.MAX_CHARACTERS, "characters")
        if sheet.picture or number % _PAGES_TO_A_REPORT == 0:
            report_page(number, count)
        yield sheet


def _read_page(sheet: _Sheet) -> tuple[Page, list[str]]:
    number, words, unread, warnings = sheet.number, sheet.words, sheet.unread, [*sheet.warnings]
    if sheet.picture:
        found, unread = ocr.read_words(sheet.picture, sheet.size)
        words = _merged(words, found)
        if unread and not sheet.essential:
            warnings.append(f"Page {number}: a picture on it was not read. {unread}")
            unread = None
    scanned = sheet.scanned or sheet.essential or words != sheet.words
    return lay_out(number, words, sheet.size).but(unread=unread, scanned=scanned), warnings


def _merged(exact: list[Word], found: list[Word]) -> list[Word]:
    """The text layer's words, and those from OCR that it lacks, set on the same lines."""
    taken = [word.rect for word in exact]
    new = [word for word in found if not any(holds(rect, word.x, word.y) for rect in taken)]
    if not new:
        return exact
    slant = mode(word.angle for word in max(exact, new, key=len))
    return [
        word._replace(angle=slant) if abs((word.angle - slant + 180) % 360 - 180) < 3 else word
        for word in new + exact
    ]


def _sheet(document: pdfium.PdfDocument, number: int) -> _Sheet:
    with _PDFIUM:
        page, annotations = forms.open_page(document, number)
        try:
            width, height = page.get_size()
            # A plan or a long web page needs more pixels for its small print to show.
            legible = min(
                1.2, math.sqrt(_MOST_PIXELS / (width * height)), 20 * _SIDE / max(width, height)
            )
            canvas = Canvas(page, max(_SIDE / max(width, height), legible))
            return _survey(number, canvas, annotations)
        finally:
            page.close()


def _survey(number: int, canvas: Canvas, annotations: list[forms.Annotation]) -> _Sheet:
    bare = canvas.draw(without=None)
    runs = read_runs(canvas, bare)
    garbled = _garbled(runs)
    sound = [run for run in runs if id(run) not in garbled]
    words = whole_words([word for run in sound for word in run.shown])
    pictures = _pictures(canvas, bare.size, _letters(words))
    layer = _ocr_layer(sound, pictures, bare, _letters(words))
    detail = _detail(bare, pictures, [*words, *layer])
    if detail > 3 * _LETTER_DETAIL * _letters(list(layer)):
        layer = {}  # It says too little of the picture to have come from it.
    hidden = [" ".join(w.text for w in run.hidden if w not in layer) for run in runs]
    hidden = [text for text in hidden if any(map(str.isalnum, text))]
    hidden += forms.unshown(annotations, words, canvas)
    essential = bool(garbled) or (not layer and detail > _LETTER_DETAIL * _letters(words))
    picture = None
    if essential or detail > max(_NOTABLE_DETAIL, _LETTER_DETAIL * _letters(list(layer)) / 2):
        picture = canvas.draw(without=sound, zoom=ocr.best_zoom(bare.size), grey=False)
        picture = picture if garbled else _only(pictures, picture, bare.size)
    ground = marks.Ground(bare)
    words, struck = marks.without_struck(words, ground)
    words = marks.with_cents_lowered(words) + list(layer)
    if not essential:
        words = _with_drawn_ticks(words, canvas, bare)
    words = marks.with_boxes_joined(forms.with_field_ticks(words, annotations, canvas), ground)
    warnings = _warnings(number, words, hidden, struck)
    return _Sheet(number, words, warnings, bare.size, bool(layer), picture, essential)


def _warnings(number: int, words: list[Word], hidden: list[str], struck: list[Word]) -> list[str]:
    return [
        *left_out(f"Page {number}", hidden),
        *left_out(f"Page {number}", [word.text for word in struck], "struck-out"),
        *invisible_characters(Page(number=number, text="".join(word.text for word in words))),
    ]


def _letters(words: list[Word]) -> int:
    return sum(len(word.text.strip()) for word in words)


def _garbled(runs: list[Run]) -> set[int]:
    """The ids of runs whose glyphs do not say which letters they are. A stray one may pass."""
    texts = {id(run): "".join(word.text.strip() for word in run.shown) for run in runs}
    whole = "".join(texts.values())
    if len(whole) > 50 and len(_NOISE.findall(whole)) > len(whole) / 4 and len(set(whole)) > 15:
        return set(texts)
    if whole.count(UNMAPPED) < min(3, len(whole)):
        return set()
    if whole.count(UNMAPPED) < len(whole) / 20:
        # Among sound text, a glyph that stands alone is an arrow or a bullet.
        words = whole_words([word for run in runs for word in run.shown])
        if not any(UNMAPPED in word.text and len(word.text.strip()) > 1 for word in words):
            return set()
    return {key for key, text in texts.items() if UNMAPPED in text}


def _pictures(canvas: Canvas, size: tuple[int, int], letters: int) -> list[Rect]:
    """The areas that may hold writing which is not text: images, or letters drawn as shapes."""
    paths = (each for each in canvas.objects if each.type == raw.FPDF_PAGEOBJ_PATH)
    segments = sum(raw.FPDFPath_CountSegments(path) for path in paths)
    if not letters or segments > max(_OUTLINE_SEGMENTS, 10 * letters):
        return [(0, 0, *size)]
    images = [canvas.bounds(each) for each in canvas.objects if each.type == raw.FPDF_PAGEOBJ_IMAGE]
    shares = sorted((r - left) * (b - top) / size[0] / size[1] for left, top, r, b in images)
    logos = [share for share in shares if share < _LOGO_SHARE][-_MOST_LOGOS:]
    return images if sum(shares) - sum(logos) > _PICTURE_SHARE else []


def _only(pictures: list[Rect], page: Image.Image, size: tuple[int, int]) -> Image.Image:
    """The page, blank but for these areas of a copy of this size. OCR skips blank margins."""
    zoom, blank = page.width / size[0], Image.new("RGB", page.size, "white")
    for picture in pictures:
        left, top, right, bottom = (
            min(max(round(at * zoom), 0), side)
            for at, side in zip(picture, page.size * 2, strict=True)
        )
        blank.paste(page.crop((left, top, right, bottom)), (left, top))
    return blank


def _ocr_layer(
    runs: list[Run], pictures: list[Rect], bare: Image.Image, shown_letters: int
) -> dict[Word, None]:
    """Unseen words that lie on a scan's ink, and so say what a person sees there."""
    layer: dict[Word, None] = {}
    if not pictures:
        return layer

    def on_ink(word: Word) -> bool:
        if word.size < 4 or not any(holds(picture, word.x, word.y) for picture in pictures):
            return False
        columns = bare.crop(word.rect).filter(ImageFilter.FIND_EDGES).point(_SHARP)
        inner = columns.crop((1, 1, max(columns.width - 1, 1), max(columns.height - 1, 1)))
        return sum(inner.getprojection()[0]) > 0.3 * inner.width

    for run in runs:
        inked = [word for word in run.hidden if on_ink(word)]
        if _letters(inked) > 0.75 * _letters(run.hidden):
            layer |= dict.fromkeys(run.hidden)
    return layer if _letters(list(layer)) > shown_letters / 2 else {}


def _detail(bare: Image.Image, pictures: list[Rect], words: list[Word]) -> int:
    """How many sharp pixels the pictures have where no word accounts for them."""
    if not pictures:
        return 0
    mask = Image.new("L", bare.size)
    pen = ImageDraw.Draw(mask)
    for picture in pictures:
        pen.rectangle(picture, fill=255)
    for word in words:
        pen.rectangle(word._replace(size=word.size * 1.4).rect, fill=0)
    pen.rectangle((0, 0, bare.width - 1, bare.height - 1), outline=0, width=3)
    edges = bare.filter(ImageFilter.FIND_EDGES)
    if words:
        mask = ImageChops.darker(mask, bare.filter(_BENDS).point(_BENT))
    return sum(edges.histogram(mask)[90 if words else 30 :])


def _with_drawn_ticks(words: list[Word], canvas: Canvas, bare: Image.Image) -> list[Word]:
    smallest, largest = (points * canvas.scale for points in _BOX_POINTS)
    drawn = [
        (each, canvas.bounds(each))
        for each in canvas.objects
        if each.type in (raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_IMAGE)
    ]
    paths = [rect for each, rect in drawn if each.type == raw.FPDF_PAGEOBJ_PATH]
    # A long rule or a wide band, with its five segments at most, holds no box.
    areas = [
        rect
        for each, rect in drawn
        if rect[2] - rect[0] < 1.5 * largest or not 0 <= raw.FPDFPath_CountSegments(each) <= 5
    ]
    boxes = list(Ink(bare, areas=areas).squares(smallest, largest))
    shapes = [
        (left, top, right, bottom)
        for left, top, right, bottom in paths
        if 1.5 * smallest < right - left < largest and 0.9 < (bottom - top) / (right - left) < 1.1
    ]
    symbols = [word.rect for word in words if word.text.strip() in (SYMBOL, *BOXES)]
    if not (boxes or shapes or symbols):
        return words
    ink = Ink(canvas.draw(), 200, shapes + symbols)
    boxes += filter(ink.is_ring, shapes)
    if symbols:
        boxes += ink.squares(smallest, largest, within=symbols)
    return with_ticks(words, ink, boxes)

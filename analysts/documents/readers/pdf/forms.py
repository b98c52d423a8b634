"""A PDF page's form fields and annotations."""

import ctypes
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from analysts.documents.page.layout import Word, holds
from analysts.documents.page.ticks import TICKED, UNTICKED, tick
from analysts.documents.readers.pdf.glyphs import Canvas

_TICKS = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_TEXTS = (raw.FPDF_FORMFIELD_TEXTFIELD, raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_NO_NOTES = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_WIDGET)


class Annotation(NamedTuple):
    bounds: tuple[float, float, float, float]
    text: str
    """A field's value, or a note."""
    tick: str | None = None


def open_page(document: pdfium.PdfDocument, number: int) -> tuple[pdfium.PdfPage, list[Annotation]]:
    """The page with its fields and annotations drawn into it, so that they read like other text."""
    page = document[number - 1]
    if not raw.FPDFPage_GetAnnotCount(page):
        return page, []
    annotations = list(_annotations(page))
    page.render(scale=16 / max(page.get_size())).close()  # Makes the appearances that are missing.
    # Flattening overlooks boxes that the page inherits, and would resize it.
    bounds = page.get_bbox()
    page.set_mediabox(*bounds)
    page.set_cropbox(*bounds)
    raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    page.close()
    return document[number - 1], annotations


def _annotations(page: pdfium.PdfPage) -> Iterator[Annotation]:
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        if handle := raw.FPDFPage_GetAnnot(page, index):
            if annotation := _annotation(page.formenv, handle):
                yield annotation
            raw.FPDFPage_CloseAnnot(handle)


def _annotation(form: object, handle: object) -> Annotation | None:
    rect = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(handle, rect)
    bounds = rect.left, rect.bottom, rect.right, rect.top
    if unseen := raw.FPDFAnnot_GetFlags(handle) & _UNSEEN:
        raw.FPDFAnnot_SetFlags(handle, raw.FPDF_ANNOT_FLAG_HIDDEN)
    if raw.FPDFAnnot_GetSubtype(handle) not in _NO_NOTES:
        return Annotation(bounds, _string(raw.FPDFAnnot_GetStringValue, handle, b"Contents"))
    kind = raw.FPDFAnnot_GetFormFieldType(form, handle) if form else None
    if kind in _TICKS and not unseen:
        state = _string(raw.FPDFAnnot_GetStringValue, handle, b"AS")
        ticked = state != "Off" if state else bool(raw.FPDFAnnot_IsChecked(form, handle))
        return Annotation(bounds, "", TICKED if ticked else UNTICKED)
    if kind in _TEXTS:
        return Annotation(bounds, _string(raw.FPDFAnnot_GetFormFieldValue, form, handle))
    return None


def _string(get: Callable[..., int], *arguments: object) -> str:
    buffer = ctypes.create_string_buffer(size := get(*arguments, None, 0))
    get(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace")


def with_field_ticks(words: list[Word], fields: list[Annotation], canvas: Canvas) -> list[Word]:
    """A field knows its state, which outranks whatever was read from its picture."""
    for field in fields:
        if field.tick:
            rect = canvas.rect(*field.bounds)
            words = [w for w in words if not (holds(rect, w.x, w.y) and len(w.text.strip()) <= 3)]
            words.append(tick(rect, field.tick, min(rect[3] - rect[1], 10 * canvas.scale)))
    return words


def unshown(annotations: list[Annotation], words: list[Word], canvas: Canvas) -> Iterator[str]:
    """Values and notes that the file holds, but does not print where they stand."""
    for annotation in annotations:
        if wanted := sorted(filter(str.isalnum, annotation.text)):
            rect = canvas.rect(*annotation.bounds)
            printed = "".join(word.text for word in words if holds(rect, word.x, word.y))
            if not all(printed.count(letter) >= wanted.count(letter) for letter in set(wanted)):
                yield annotation.text

"""Word documents, as they stand with tracked changes accepted."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml import parse_xml

from analysts.documents.model import Extracted, Page
from analysts.documents.tables import as_text
from analysts.documents.text import left_out
from analysts.documents.ticks import TICKED, TYPED_BOXES, UNTICKED

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_R = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_CHARACTERS = {"tab": "\t", "ptab": "\t", "cr": "\n", "noBreakHyphen": "-"}
_WINGDINGS = {"FE": TICKED, "FD": TICKED, "78": TICKED, "A8": UNTICKED, "6F": UNTICKED, "FC": "✓"}
_SKIPPED = {"pPr", "rPr", "sdtPr", "Fallback", "instrText", "delInstrText"}
_LOGO_AREA = 4 * 914_400**2  # Four square inches.
_Element = Any


def read_docx(data: bytes) -> Extracted:
    document = docx.Document(io.BytesIO(data))
    reader = _Reader(document)
    body = reader.text(document.element.body, document.part)
    texts = [text for text in body.split("\f") if text.strip()] or [""]
    texts[0] = "\n".join([*reader.parts("header"), texts[0]])
    texts[-1] = "\n".join([texts[-1], *reader.parts("footnotes", "endnotes", "footer")])
    reader.hidden += reader.parts("comments")
    pages = tuple(
        Page(number=number, text=re.sub(r"\n{3,}", "\n\n", text).strip().translate(TYPED_BOXES))
        for number, text in enumerate(texts, 1)
    )
    notes = [*left_out("The document", reader.hidden), *dict.fromkeys(reader.notes)]
    return Extracted(pages, tuple(notes), tuple(reader.pictures.items()))


def _value(element: _Element, path: str, attribute: str = "val") -> str | None:
    """The attribute of a descendant: None if that is absent, and "" if it has no such attribute."""
    found = element.find("/".join(_W + step for step in path.split("/")))
    return None if found is None else str(found.get(_W + attribute, ""))


def _is_on(value: str | None) -> bool:
    return value not in (None, "0", "false", "off")


class _Reader:
    def __init__(self, document: Any) -> None:
        self.document = document
        self.styles = {style.get(_W + "styleId"): style for style in document.styles.element}
        self.numbering = next((root for root, _ in self._related("numbering")), None)
        self.counts: Counter[tuple[str, int]] = Counter()
        self.hidden: list[str] = []
        self.notes: list[str] = []
        self.pictures: dict[str, bytes] = {}

    def _related(self, *kinds: str) -> Iterator[tuple[_Element, Any]]:
        for kind in kinds:
            for link in self.document.part.rels.values():
                if link.reltype.endswith(f"/{kind}") and not link.is_external:
                    yield parse_xml(link.target_part.blob), link.target_part

    def parts(self, *kinds: str) -> list[str]:
        texts = (self.text(*each).replace("\f", "").strip() for each in self._related(*kinds))
        return list(dict.fromkeys(filter(None, texts)))

    def text(self, element: _Element, part: Any) -> str:
        return "".join(self._element(child, part) for child in element)

    def _element(self, element: _Element, part: Any) -> str:
        tag = str(element.tag).rpartition("}")[2]
        if tag in ("del", "moveFrom") or (tag == "r" and self._is_unseen(element)):
            self.hidden += (each.text or "" for each in element.iter(_W + "t", _W + "delText"))
            return ""
        match tag:
            case "t":
                return str(element.text or "")
            case "r" if _value(element, "rPr/vertAlign") == "superscript":
                text = self.text(element, part)
                return "^" + text if text[:1].isdigit() else text
            case "p":
                start = "\f" if _is_on(_value(element, "pPr/pageBreakBefore")) else ""
                return f"{start}{self._label(element)}{self.text(element, part)}\n"
            case "tr":
                return self._row(element, part)
            case "br":
                return "\f" if element.get(_W + "type") == "page" else "\n"
            case "lastRenderedPageBreak":
                return "\f"
            case "sym":
                return _WINGDINGS.get(element.get(_W + "char", "")[-2:].upper(), "•")
            case "checkBox":
                state = _value(element, "checked")
                on = _is_on(_value(element, "default") if state is None else state)
                return TICKED if on else UNTICKED
            case "ddList":
                entries = [each.get(_W + "val", "") for each in element.iter(_W + "listEntry")]
                return "".join(entries[int(_value(element, "result") or 0) :][:1])
            case "footnoteReference" | "endnoteReference":
                return f"[{element.get(_W + 'id')}]"
            case "footnote" | "endnote" if not element.get(_W + "type"):
                return f"[{element.get(_W + 'id')}] {self.text(element, part).strip()}\n"
            case "txbxContent":
                return "\n" + self.text(element, part)
            case "inline" | "anchor":
                self._keep_picture(element, part)
            case "altChunk" | "object" | "chart":
                self.notes.append("An embedded chart or file was not read. Save it all as PDF.")
        if tag in _SKIPPED:
            return ""
        return _CHARACTERS.get(tag) or self.text(element, part)

    def _row(self, row: _Element, part: Any) -> str:
        cells = [""] * min(int(_value(row, "trPr/gridBefore") or 0), 63)
        for cell in row.iter(_W + "tc"):
            if next(cell.iterancestors(_W + "tr")) is row:
                span = min(int(_value(cell, "tcPr/gridSpan") or 1), 63)
                cells += [self.text(cell, part)] + [""] * (span - 1)
        start = "\f" if any("\f" in cell for cell in cells) else ""
        if row.find(f".//{_W}tbl") is not None:  # A frame around other tables.
            return start + "".join(cells).replace("\f", "")
        return start + as_text([cells]) + "\n"

    def _keep_picture(self, drawing: _Element, part: Any) -> None:
        extent = drawing.find("{*}extent")
        if extent is not None and int(extent.get("cx")) * int(extent.get("cy")) > _LOGO_AREA:
            for blip in drawing.iter("{*}blip"):
                if image := part.related_parts.get(blip.get(_R + "embed")):
                    self.pictures[image.partname.filename] = image.blob

    def _styles(self, name: str | None) -> Iterator[_Element]:
        for _ in range(20):  # Styles may be based on each other in a circle.
            if name is None or (style := self.styles.get(name)) is None:
                return
            yield style
            name = _value(style, "basedOn")

    def _is_unseen(self, run: _Element) -> bool:
        paragraph = next(run.iterancestors(_W + "p"), run)
        sources = [
            run,
            *self._styles(_value(run, "rPr/rStyle")),
            *self._styles(_value(paragraph, "pPr/pStyle") or "Normal"),
        ]

        def setting(path: str, attribute: str = "val") -> str | None:
            values = (_value(source, path, attribute) for source in sources)
            return next((value for value in values if value is not None), None)

        size, colour = setting("rPr/sz") or "", (setting("rPr/color") or "").upper()
        if _is_on(setting("rPr/vanish")) or (size.isdigit() and int(size) < 6):
            return True
        if colour in ("", "AUTO"):
            return False
        highlight = {"black": "000000", "none": None}.get(
            setting("rPr/highlight") or "none", "highlighted"
        )
        grounds = [highlight, setting("rPr/shd", "fill"), *self._grounds(run)]
        grounds += [
            setting("pPr/shd", "fill"),
            _value(self.document.element, "background", "color"),
        ]
        ground = next((each for each in grounds if each and each != "auto"), "FFFFFF")
        return _are_alike(colour, ground)

    def _grounds(self, run: _Element) -> Iterator[str | None]:
        """The fills behind a run, nearest first. A shape's or a table style's is not known."""
        for outer in run.iterancestors():
            yield _value(outer, "pPr/shd", "fill") or _value(outer, "tcPr/shd", "fill")
            styles = self._styles(_value(outer, "tblPr/tblStyle"))
            shaded = any(style.find(f".//{_W}shd") is not None for style in styles)
            yield "unknown" if shaded or outer.tag == _W + "txbxContent" else None

    def _label(self, paragraph: _Element) -> str:
        """The bullet or number of a list item, which Word works out rather than stores."""
        sources = [paragraph, *self._styles(_value(paragraph, "pPr/pStyle"))]
        source = next((each for each in sources if _value(each, "pPr/numPr/numId")), None)
        if source is None or self.numbering is None:
            return ""
        key, depth = _value(source, "pPr/numPr/numId") or "", _value(source, "pPr/numPr/ilvl")
        link = self.numbering.find(f"{_W}num[@{_W}numId='{int(key)}']/{_W}abstractNumId")
        if link is None:
            return ""
        path = f"{_W}abstractNum[@{_W}abstractNumId='{int(link.get(_W + 'val'))}']/{_W}lvl"
        levels = self.numbering.findall(path)[: int(depth or 0) + 1]
        if not levels or _value(levels[-1], "numFmt") == "bullet":
            return "- "
        self.counts[key, len(levels) - 1] += 1
        for deeper in range(len(levels), 9):
            self.counts[key, deeper] = 0
        label = _value(levels[-1], "lvlText") or ""
        for index, level in enumerate(levels):
            count = max(self.counts[key, index], 1) + int(_value(level, "start") or 1) - 1
            label = label.replace(f"%{index + 1}", _numeral(count, _value(level, "numFmt") or ""))
        return label + " "


def _are_alike(colour: str, ground: str) -> bool:
    if not re.fullmatch("[0-9A-Fa-f]{12}", colour + ground):
        return False
    pairs = zip(bytes.fromhex(colour), bytes.fromhex(ground), strict=True)
    return all(abs(one - other) < 20 for one, other in pairs)


def _numeral(count: int, style: str) -> str:
    numeral = str(count)
    if style.endswith("Letter") and 0 < count <= 26:
        numeral = chr(ord("a") + count - 1)
    elif style.endswith("Roman") and 0 < count < 40:
        units = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
        numeral = "x" * (count // 10) + units[count % 10]
    return numeral.upper() if style.startswith("upper") else numeral

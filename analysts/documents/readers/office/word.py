"""Word documents, as they stand with tracked changes accepted."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from lxml import etree

from analysts.documents import limits
from analysts.documents.model import Extracted, Page
from analysts.documents.page.ticks import TICKED, TYPED_BOXES, UNTICKED
from analysts.documents.readers.asides import Asides, is_logo, small
from analysts.documents.readers.grid import Merge, as_text, spread_headings
from analysts.documents.readers.office.package import Element, Package

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_R = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_CHARACTERS = {"tab": "\t", "ptab": "\t", "cr": "\n", "noBreakHyphen": "-"}
_WINGDINGS = {"FE": TICKED, "FD": TICKED, "78": TICKED, "A8": UNTICKED, "6F": UNTICKED, "FC": "✓"}
_SKIPPED = {"pPr", "rPr", "sdtPr", "Fallback", "instrText", "delInstrText"}
_LOGO_AREA = 4 * 914_400**2  # Four square inches.


class _Font(NamedTuple):
    hidden: bool
    struck: bool
    raised: bool
    colour: str
    ground: str | None
    paragraph_ground: str | None


def read_docx(data: bytes) -> Extracted:
    package = Package(data)
    package.check_characters([package.main])
    reader = _Reader(package)
    body = reader.text(reader.document.find(_W + "body"), package.main)
    texts = [text for text in body.split("\f") if text.strip()] or [""]
    texts[0] = "\n".join([*reader.parts("header"), texts[0]])
    texts[-1] = "\n".join([texts[-1], *reader.parts("footnotes", "endnotes", "footer")])
    asides = reader.asides
    asides.hidden += reader.parts("comments")
    texts = [asides.with_cents(text) for text in texts]
    pages = tuple(
        Page(number=number, text=re.sub(r"\n{3,}", "\n\n", text).strip().translate(TYPED_BOXES))
        for number, text in enumerate(texts, 1)
    )
    return Extracted(pages, asides.warnings("The document"), tuple(asides.pictures.items()))


def _value(element: Element, path: str, attribute: str = "val") -> str | None:
    """The attribute of a descendant: None if that is absent, and "" if it has no such attribute."""
    for step in path.split("/"):
        if (element := next(element.iterchildren(_W + step), None)) is None:
            return None
    return str(element.get(_W + attribute, ""))


def _is_on(value: str | None) -> bool:
    return value not in (None, "0", "false", "off")


class _Reader:
    def __init__(self, package: Package) -> None:
        self.package = package
        self.document = package.tree(package.main)
        self._check_size()
        sheets = [root for root, _ in self._related("styles")]
        self.styles = {style.get(_W + "styleId"): style for root in sheets for style in root}
        self.numbering = next((root for root, _ in self._related("numbering")), None)
        self.counts: Counter[tuple[str, int]] = Counter()
        self.fonts: dict[tuple[bytes, str], _Font] = {}
        self.asides = Asides()
        self.background = _value(self.document, "background", "color")
        self.cells = 0

    def _check_size(self) -> None:
        """Reading is slow, so what is plainly too long is refused first."""
        for breaks in (
            "//w:br[@w:type='page']",
            "//w:lastRenderedPageBreak[not(ancestor::w:tc)]",
            "//w:pageBreakBefore[not(@w:val)]",
        ):
            count = self.document.xpath(f"count({breaks})", namespaces={"w": _W.strip("{}")})
            limits.check(count, limits.MAX_PAGES, "pages")

    def _related(self, *kinds: str) -> Iterator[tuple[Element, str]]:
        for kind in kinds:
            for part in self.package.related(self.package.main, kind):
                yield self.package.tree(part), part

    def parts(self, *kinds: str) -> list[str]:
        texts = (self.text(*each).replace("\f", "").strip() for each in self._related(*kinds))
        return list(dict.fromkeys(filter(None, texts)))

    def text(self, element: Element, part: str) -> str:
        return "".join(self._element(child, part) for child in element)

    def _element(self, element: Element, part: str) -> str:
        tag = str(element.tag).rpartition("}")[2]
        match tag:
            case "t":
                return str(element.text or "")
            case "del" | "moveFrom":
                self.asides.hidden += _words(element)
                return ""
            case "r":
                return self._run(element, part)
            case "p":
                start = "\f" if _is_on(_value(element, "pPr/pageBreakBefore")) else ""
                return f"{start}{self._label(element)}{self.text(element, part)}\n"
            case "tbl":
                return self._table(element, part)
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
            case "blip" | "imagedata":
                self._keep_picture(element, part)
            case "altChunk" | "object" | "chart":
                self.asides.notes.append(
                    "An embedded chart or file was not read. Save it all as PDF."
                )
        if tag in _SKIPPED:
            return ""
        return _CHARACTERS.get(tag) or self.text(element, part)

    def _run(self, run: Element, part: str) -> str:
        font = self._font(run)
        if font.hidden or self._blends_in(run, font):
            self.asides.hidden += _words(run)
            return ""
        if font.struck:
            self.asides.struck += _words(run)
            return "\f" * ("\f" in self.text(run, part))
        return small(self.text(run, part)) if font.raised else self.text(run, part)

    def _table(self, table: Element, part: str) -> str:
        rows: list[list[str]] = []
        merges: list[Merge] = []
        frames = set()  # Rows around other tables.
        for row in _own(table, "tr"):
            cells = [""] * min(int(_value(row, "trPr/gridBefore") or 0), 63)
            for cell in _own(row, "tc"):
                span = min(int(_value(cell, "tcPr/gridSpan") or 1), 63)
                if span > 1:
                    merges.append(Merge(len(rows), range(len(cells), len(cells) + span)))
                cells += [self.asides.with_cents(self.text(cell, part))] + [""] * (span - 1)
            self.cells += len(cells)
            limits.check(self.cells, limits.MAX_CELLS, "cells")
            if next(row.iter(_W + "tbl"), None) is not None:
                frames.add(len(rows))
            rows.append(cells)
        starts = ["\f" * any("\f" in cell for cell in cells) for cells in rows]
        spread_headings(rows, (merge for merge in merges if merge.row not in frames))
        return "".join(
            starts[at] + ("".join(row).replace("\f", "") if at in frames else as_text([row]) + "\n")
            for at, row in enumerate(rows)
        )

    def _keep_picture(self, picture: Element, part: str) -> None:
        link = self.package.links(part).get(picture.get(_R + "embed") or picture.get(_R + "id"))
        if link is None or not self.package.has(link.part):
            self.asides.notes.append("A picture that is not in the file was not read.")
        elif (name := posixpath.basename(link.part)) not in self.asides.pictures:
            frames = picture.iterancestors("{*}inline", "{*}anchor")
            extent = next((each for frame in frames for each in frame.iter("{*}extent")), None)
            if extent is None:
                is_small = is_logo(self.package.open(link.part).read())
            else:
                is_small = int(extent.get("cx")) * int(extent.get("cy")) <= _LOGO_AREA
            if not is_small:
                self.asides.keep_picture(name, self.package.open(link.part).read())
            elif part == self.package.main:
                self.asides.notes.append(f"A small picture was not read: {name}")

    def _styles(self, name: str | None) -> Iterator[Element]:
        for _ in range(20):  # Styles may be based on each other in a circle.
            if name is None or (style := self.styles.get(name)) is None:
                return
            yield style
            name = _value(style, "basedOn")

    def _font(self, run: Element) -> _Font:
        paragraph = next(run.iterancestors(_W + "p"), run)
        style = _value(paragraph, "pPr/pStyle") or "Normal"
        key = b"".join(map(etree.tostring, run.iterchildren(_W + "rPr"))), style
        if key in self.fonts:
            return self.fonts[key]
        sources = [run, *self._styles(_value(run, "rPr/rStyle")), *self._styles(style)]

        def setting(path: str, attribute: str = "val") -> str | None:
            values = (_value(source, path, attribute) for source in sources)
            return next((value for value in values if value is not None), None)

        size, highlight = setting("rPr/sz") or "", setting("rPr/highlight") or "none"
        font = _Font(
            hidden=_is_on(setting("rPr/vanish")) or (size.isdigit() and int(size) < 6),
            struck=_is_on(setting("rPr/strike")) or _is_on(setting("rPr/dstrike")),
            raised=_value(run, "rPr/vertAlign") == "superscript"
            or bool(re.fullmatch(r"[4-9]|[1-9]\d", setting("rPr/position") or "")),
            colour=(setting("rPr/color") or "AUTO").upper(),
            ground={"black": "000000", "none": setting("rPr/shd", "fill")}.get(
                highlight, highlight
            ),
            paragraph_ground=setting("pPr/shd", "fill"),
        )
        if len(self.fonts) < 1000:
            self.fonts[key] = font
        return font

    def _blends_in(self, run: Element, font: _Font) -> bool:
        if font.colour == "AUTO":
            return False
        grounds = [font.ground, *self._grounds(run), font.paragraph_ground, self.background]
        ground = next((each for each in grounds if each and each != "auto"), "FFFFFF")
        return _are_alike(font.colour, ground)

    def _grounds(self, run: Element) -> Iterator[str | None]:
        """The fills behind a run, nearest first. A shape's or a table style's is not known."""
        for outer in run.iterancestors(_W + "p", _W + "tc", _W + "tbl", _W + "txbxContent"):
            # Properties come first. To seek them among a long table's rows would take too long.
            for own in outer[:1]:
                yield _value(own, "shd", "fill")
                styles = self._styles(_value(own, "tblStyle"))
                if any(next(style.iter(_W + "shd"), None) is not None for style in styles):
                    yield "unknown"
            if outer.tag == _W + "txbxContent":
                yield "unknown"

    def _label(self, paragraph: Element) -> str:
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


def _own(element: Element, tag: str) -> Iterator[Element]:
    """A table's rows or a row's cells, also where a content control wraps them."""
    for child in element:
        if child.tag == _W + tag:
            yield child
        else:
            yield from _own(child, tag)


def _words(element: Element) -> Iterator[str]:
    return (each.text or "" for each in element.iter(_W + "t", _W + "delText"))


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

"""How a workbook's cells look: their number formats, and whether their text can be seen."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils import range_boundaries

from analysts.documents.readers.office.package import Element, Package

_WHITE = "FFFFFF"
_FILLED_HEADER = re.compile(r"(?!TableStyleLight([1-7]|1[5-9]|2\d)$|TableStyleMedium2[2-8]$).+")
_FILLED_EDGES = re.compile(r"TableStyleMedium([89]|1\d|2[01])")
_FILLED_WHOLE = re.compile(r"TableStyleDark[1-7]")


class Font(NamedTuple):
    colour: object = None
    tiny: bool = False
    struck: bool = False
    raised: bool = False


class CellStyle(NamedTuple):
    code: str = "General"
    is_date: bool = False
    is_duration: bool = False
    font: Font = Font()
    fill: object = None

    def hides(self, font: Font, on_table_fill: bool) -> bool:
        ground = self.fill or ("unknown" if on_table_fill else _WHITE)
        return self.code == ";;;" or font.tiny or font.colour == ground


class Area(NamedTuple):
    rows: range
    columns: range


def area(reference: str) -> Area:
    left, top, right, bottom = range_boundaries(reference)
    return Area(range(top or 1, (bottom or 0) + 1), range((left or 1) - 1, right or 0))


def cell_styles(package: Package) -> dict[str, CellStyle]:
    """By the number with which a cell names its style."""
    styles = {}
    for sheet in map(package.tree, package.related(package.main, "styles")):
        codes = {str(number): code for number, code in BUILTIN_FORMATS.items()}
        for each in sheet.iterfind("{*}numFmts/*"):
            codes[each.get("numFmtId")] = each.get("formatCode", "")
        fonts = {str(at): font(each) for at, each in enumerate(sheet.iterfind("{*}fonts/*"))}
        fills = {str(at): _fill(each) for at, each in enumerate(sheet.iterfind("{*}fills/*"))}
        for at, each in enumerate(sheet.iterfind("{*}cellXfs/*")):
            code = codes.get(each.get("numFmtId"), "General")
            styles[str(at)] = CellStyle(
                code,
                is_date_format(code),
                is_timedelta_format(code),
                fonts.get(each.get("fontId"), Font()),
                fills.get(each.get("fillId")),
            )
    return styles


def font(element: Element) -> Font:
    values = {each.tag.rpartition("}")[2]: each.get("val", "1") for each in element}
    return Font(
        colour=_colour(element.find("{*}color")),
        tiny=0 < float(values.get("sz", 11)) < 3,
        struck=values.get("strike") in ("1", "true"),
        raised=values.get("vertAlign") == "superscript",
    )


def table_fills(package: Package, sheet: str) -> Iterator[Area]:
    """Where the style of a table paints a strong fill that its cells do not state."""
    for table in map(package.tree, package.related(sheet, "table")):
        rows, columns = area(table.get("ref"))
        for style in table.iterfind("{*}tableStyleInfo"):
            name = style.get("name", "")
            if _FILLED_WHOLE.fullmatch(name):
                yield Area(rows, columns)
            if _FILLED_HEADER.fullmatch(name):
                yield Area(rows[: int(table.get("headerRowCount", 1))], columns)
            if _FILLED_EDGES.fullmatch(name):
                yield Area(rows[len(rows) - int(table.get("totalsRowCount", 0)) :], columns)
                for edge, side in (
                    ("showFirstColumn", columns[:1]),
                    ("showLastColumn", columns[-1:]),
                ):
                    if style.get(edge) in ("1", "true"):
                        yield Area(rows, side)


def _fill(element: Element) -> object:
    pattern = element.find("{*}patternFill")
    if pattern is None:
        return "gradient" if len(element) else None
    if pattern.get("patternType", "none") == "none":
        return None
    return _colour(pattern.find("{*}fgColor")) or "automatic"


def _colour(element: Element) -> object:
    if element is None:
        return None
    if rgb := element.get("rgb"):
        return rgb[-6:].upper()
    key = element.get("theme"), element.get("indexed"), float(element.get("tint", 0))
    return _WHITE if key in (("0", None, 0), (None, "1", 0), (None, "9", 0)) else key

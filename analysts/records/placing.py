"""How a label stands to the cells around it.

Distances down the page are in lines, and those across it in hundredths of its width.
"""

import re

from analysts.documents.page.geometry import Cell, Extent
from analysts.findings.notation import Mention
from analysts.records.passage import Hit, Row

UNDER = 4.5
"""The farthest that a value stands below its label."""
DRIFT = 6
"""The farthest that a value stands to the side of its heading."""
HEADING_REACH = 60
MOST_SPARE = 3
"""The words that a label's cell may have besides the label. More make it prose."""
_SECTION_REACH = 25

Run = list[tuple[Row, Mention]]
"""The values that one label leads to."""


def is_in_section(row: Row, hit: Hit, section: str) -> bool:
    """Whether this is the first such label below the section's heading."""
    own = hit.cell.extent
    for above in row.within(-_SECTION_REACH):
        for other in filter(None, (*above.hits, above.unsaid_total)):
            at = other.cell.extent
            if other.key == hit.key and at.gap(own) < 0 and not other.spare:
                return False
            if other.key == section and not other.before and at.gap(own) < 2 * DRIFT:
                return True
    return False


def owns(row: Row, hit: Hit, extent: Extent) -> bool:
    """Whether, of all on the label's row, the label is what stands over this place."""
    nearest = min(row.cells, key=lambda cell: cell.extent.gap(extent))
    before = [cell for cell in row.cells if cell.extent.right <= extent.left]
    if nearest.extent.gap(extent) >= 0 and before:  # A form's box has its label at the left.
        is_near = before[-1] == hit.cell and hit.cell.extent.gap(extent) <= 2.5 * DRIFT
        return is_near and not (hit.above and has_cell_over(hit.above, extent))
    is_shared = sum(other.cell == hit.cell and not other.spare for other in row.hits) > 1
    own = row.extent(hit) if is_shared or hit.start - hit.cell.start > 12 else hit.cell.extent
    return nearest == hit.cell and own.gap(extent) <= (0 if is_shared else DRIFT)


def has_cell_over(row: Row, extent: Extent) -> bool:
    return any(cell.extent.gap(extent) < 0 for cell in row.cells)


def continues_label(row: Row, cell: Cell) -> bool:
    """Whether a cell only goes on with the label above it."""
    text = row.said(cell)
    is_hint = re.fullmatch(r"\(.*|(?:MM|DD|YY(?:YY)?|\W)+", text)
    return bool(is_hint or (text[0].islower() and not re.search(r"\d|[xX]{3}", text)))


def has_own_label(row: Row, found: Mention, heading: Row) -> bool:
    """Whether words lead to this value that do not stand in a column of the heading's table."""
    cell = next((cell for cell in reversed(row.cells) if cell.end <= found.start), None)
    if not cell or not row.spare(*cell[:2]):
        return False
    is_known = any(h.cell == cell and (not h.spare or h.key == "number") for h in row.hits)
    return (is_known or row.said(cell).endswith(":")) and not has_cell_over(heading, cell.extent)


def is_marked(row: Row, hit: Hit) -> bool:
    return row.text[hit.end - 1] == "#" or row.text[hit.end :].lstrip().startswith((":", "#"))

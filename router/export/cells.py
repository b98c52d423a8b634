"""Text for a spreadsheet, which must not take it for a formula."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_cell(text: str) -> str:
    text = text.replace("\0", "\ufffd")
    is_formula = text.startswith(_FORMULA_STARTS) or text.lstrip().startswith("=")
    return f"'{text}" if is_formula else text

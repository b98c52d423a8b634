"""How large a file may be. Past a limit it is refused before the work starts."""

from analysts.documents.model import UnreadableError

MAX_FILE_BYTES = 200_000_000
MAX_MAIL_BYTES = 50_000_000
MAX_CASE_BYTES = 1_000_000_000
MAX_EXPANDED_BYTES = 250_000_000
MAX_CHARACTERS = 20_000_000
MAX_STYLE_CHARACTERS = 2_000_000
MAX_HEADER_CHARACTERS = 20_000
MAX_MARKUP = 3_000_000
MAX_TAGS = 1_000_000
MAX_CELLS = 10_000_000
MAX_ROWS = 1_500_000
MAX_PAGES = 5_000
MAX_PIXELS = 80_000_000
MAX_FILES = 2_000
MAX_PARTS = 50_000
MAX_NESTING = 10


def check(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise too_large(limit, unit)


def too_large(limit: int, unit: str) -> UnreadableError:
    return UnreadableError(
        f"it is too large, with more than {limit:,} {unit}. Split it, or give a smaller one."
    )

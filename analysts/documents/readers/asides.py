"""What marked-up text loses when it is made plain: strikes, raised digits and pictures."""

import io
import re
from dataclasses import dataclass, field

from analysts.documents import limits
from analysts.documents.text import left_out

_OPEN, _CLOSE = "\x03", "\x04"
_SIGN = r"(?:[$€£¥₹]|\b(?:USD|EUR|GBP|CHF|CAD|AUD|NZD)\b)"
_PRICE = re.compile(
    rf"(?P<before>{_SIGN}\s?)?(?<![\d.,])(?P<whole>\d{{1,3}}(?:[,.]\d{{3}}){{1,4}}|\d{{1,12}})"
    rf"(?P<mark>[.,])?\^?{_OPEN}(?P<cents>\d\d){_CLOSE}(?!\d)(?=(?P<after>\s?{_SIGN})?)"
)
_LOGO_PIXELS = 60_000


def small(text: str, raised: bool = True) -> str:
    """Marks digits in smaller type, which would otherwise lengthen the number before them."""
    return f"{'^' * raised}{_OPEN}{text}{_CLOSE}" if text[:1].isdigit() else text


def is_logo(picture: bytes) -> bool:
    """Whether a picture is too small to be a page or a receipt."""
    from PIL import Image

    try:
        width, height = Image.open(io.BytesIO(picture)).size
    except (OSError, ValueError, Image.DecompressionBombError):
        return False  # Reading it will name the cause.
    return width * height < _LOGO_PIXELS


@dataclass
class Asides:
    """What a reader keeps out of a page's text, to tell people of it."""

    hidden: list[str] = field(default_factory=list)
    struck: list[str] = field(default_factory=list)
    prices: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    pictures: dict[str, bytes] = field(default_factory=dict)

    def keep_picture(self, name: str, picture: bytes) -> None:
        self.pictures[name] = picture
        limits.check(len(self.pictures), limits.MAX_FILES, "pictures")

    def with_cents(self, text: str) -> str:
        """Settles what `small` marked: two digits after a whole price are its cents."""
        if _OPEN not in text:
            return text
        text = _PRICE.sub(self._price, re.sub(rf"{_CLOSE}\^?{_OPEN}", "", text))
        return re.sub(rf"(?<=\d){_OPEN}", "^", text).replace(_OPEN, "").replace(_CLOSE, "")

    def _price(self, match: re.Match[str]) -> str:
        if not (match["before"] or match["after"]):
            return match[0]
        mark = match["mark"] or ("," if "." in match["whole"] else ".")
        self.prices.append(f"{match['before'] or ''}{match['whole']}{mark}{match['cents']}")
        return self.prices[-1]

    def warnings(self, where: str) -> tuple[str, ...]:
        prices = ", ".join(self.prices[:5]) + "…" * (len(self.prices) > 5)
        return (
            *left_out(where, self.hidden),
            *left_out(where, self.struck, "struck-out"),
            *[f"{where}: raised digits were read as cents in {prices}."] * bool(prices),
            *dict.fromkeys(self.notes),
        )

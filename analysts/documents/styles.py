"""Enough of CSS to tell whether an HTML element's text can be seen."""

import re
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from bs4 import BeautifulSoup, Tag
from PIL import ImageColor
from soupsieve import SelectorSyntaxError

_Declarations = dict[str, str]
_Colour = tuple[int, ...]
_SCREEN = re.compile(r"@(layer\b.*|supports\b.*|media\s+(only\s+)?(screen|all)\s*)", re.S)
_PIXELS = {"pt": 4 / 3, "in": 96, "cm": 38, "mm": 3.8, "rem": 16, "vw": 12, "vh": 8}
_OFFSETS = ("left", "top", "right", "text-indent", "margin-left", "margin-top")


class Look(NamedTuple):
    """What an element hands down to its children. A colour of None is not known."""

    removed: bool = False
    visible: bool = True
    size: float = 16
    colour: _Colour | None = (0, 0, 0)
    ground: _Colour | None = (255, 255, 255)

    @property
    def shows(self) -> bool:
        pairs = zip(self.colour or (), self.ground or (), strict=False)
        contrast = max((abs(ink - ground) for ink, ground in pairs), default=255)
        clear = self.colour is not None and self.colour[3:] < (13,) and len(self.colour) > 3
        return self.visible and not (self.removed or clear or self.size < 3.5 or contrast < 20)


class Styles:
    def __init__(self, page: BeautifulSoup) -> None:
        self._matched: dict[int, _Declarations] = defaultdict(dict)
        tags = page.find_all(True)
        named: dict[str, list[Tag]] = defaultdict(list)
        for tag in tags:
            classes = (f".{name}" for name in tag.get_attribute_list("class"))
            for name in (tag.name, f"#{tag.get('id')}", *classes):
                named[name].append(tag)
        sheets = (s.get_text() for s in page.find_all("style") if s.get("media") != "print")
        rules = [rule for sheet in sheets for rule in _rules(sheet)]
        for selector, declarations in sorted(rules, key=lambda rule: _specificity(rule[0])):
            # Trying each rule on every element would take their product in time.
            last = re.search(r"(?:^|[.#]|(?<=[\s>+~]))[\w-]+$", selector)
            with suppress(SelectorSyntaxError, NotImplementedError):
                compiled = page.css.compile(selector)
                for tag in filter(compiled.match, named.get(last[0], ()) if last else tags):
                    _overlay(self._matched[id(tag)], declarations)

    def look(self, tag: Tag, outer: Look) -> Look:
        style = {"display": "none"} if tag.has_attr("hidden") else {}
        for attribute, name in (("color", "color"), ("bgcolor", "background-color")):
            if tag.has_attr(attribute):
                style[name] = str(tag[attribute]).lower()
        _overlay(style, self._matched.get(id(tag), {}))
        _overlay(style, _declarations(str(tag.get("style", ""))))
        if not style:
            return outer
        style = {name: value.removesuffix("!important").strip() for name, value in style.items()}
        ground = outer.ground
        if fill := style.get("background-color") or style.get("background"):
            colour = _colour(fill)
            ground = ground if fill == "none" or (colour and colour[3:] == (0,)) else colour
        if "background-image" in style or tag.has_attr("background"):
            ground = None
        size = _pixels(style.get("font-size") or style.get("font", ""), outer.size)
        return Look(
            removed=outer.removed or _is_removed(style),
            visible=style.get("visibility", "visible" * outer.visible) == "visible",
            size=outer.size if size is None or size > 99 else size,
            colour=_colour(style["color"]) if "color" in style else outer.colour,
            ground=ground,
        )


def _rules(sheet: str) -> list[tuple[str, _Declarations]]:
    """Each selector with its declarations, but for those that hold only on some devices."""
    rules, blocks = [], []
    pieces = re.split(r"([{}])", re.sub(r"/\*.*?(\*/|$)|<!--|-->", "", sheet, flags=re.S))
    for text, brace in zip(pieces[::2], pieces[1::2], strict=False):
        if brace == "{":
            blocks.append(text.rpartition(";")[2].strip())
        elif blocks:
            selectors = blocks.pop()
            if not selectors.startswith("@") and all(map(_SCREEN.fullmatch, blocks)):
                rules += [(each.strip(), _declarations(text)) for each in selectors.split(",")]
    return rules


def _specificity(selector: str) -> tuple[int, int, int]:
    return selector.count("#"), len(re.findall(r"[.:\[]", selector)), len(selector.split())


def _declarations(text: str) -> _Declarations:
    pairs = (each.partition(":") for each in re.sub(r"/\*.*?\*/", "", text).lower().split(";"))
    return {name.strip(): value.strip() for name, _, value in pairs if value.strip()}


def _overlay(style: _Declarations, later: _Declarations) -> None:
    for name, value in later.items():
        if value.endswith("!important") or not style.get(name, "").endswith("!important"):
            style[name] = value


def _is_removed(style: _Declarations) -> bool:
    def below(name: str, limit: float) -> bool:
        amount = _pixels(style.get(name, ""), 100)
        return amount is not None and amount < limit

    flat = any(below(name, 2) for name in ("height", "max-height", "width", "max-width"))
    return (
        style.get("display") == "none"
        or below("opacity", 0.08)
        or (flat and style.get("overflow") in ("hidden", "clip"))
        or any(below(name, -900) for name in _OFFSETS)
        or bool(re.match(r"rect\(([01](px)?[ ,]*){4}\)", style.get("clip", "")))
        or bool(re.match(r"inset\((50|100)%\)|circle\(0\D*\)", style.get("clip-path", "")))
        or bool(re.search(r"scale[xy]?\(0\)", style.get("transform", "")))
    )


def _pixels(value: str, outer: float) -> float | None:
    if not (match := re.match(r"(-?\d*\.?\d+)([a-z%]*)", value)):
        return None
    return float(match[1]) * {"em": outer, "%": outer / 100, **_PIXELS}.get(match[2], 1)


def _colour(value: str) -> _Colour | None:
    if value == "transparent":
        return 0, 0, 0, 0
    if match := re.fullmatch(r"rgba?\((\d+)[ ,]+(\d+)[ ,]+(\d+)(?:[ ,/]+(\d*\.?\d+))?\s*\)", value):
        return *map(int, match.groups()[:3]), round(float(match[4] or 1) * 255)
    try:
        return ImageColor.getrgb(value)
    except ValueError:
        return None

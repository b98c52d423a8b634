"""How an HTML element's text looks under its CSS: seen, struck out or raised."""

import functools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import tinycss2
from cssselect2 import ElementWrapper, Matcher, SelectorError, compile_selector_list
from tinycss2.color4 import Color, parse_color

_BROWSER = """
[hidden], template, datalist, noembed, noframes, desc, metadata, dialog:not([open]),
input[type=hidden i] { display: none }
del, s, strike { text-decoration: line-through }
sup { vertical-align: super }
small { font-size: 80% }
"""
_SCREEN = re.compile(r"(^|,)\s*(((only\s+)?(screen|all)|not\s+print)\s*(,|$))|^\s*$", re.I)
_PIXELS = {"pt": 4 / 3, "in": 96, "cm": 38, "mm": 3.8, "rem": 16, "vw": 12, "vh": 8}
_OFFSETS = ("left", "top", "right", "text-indent", "margin-left", "margin-top")
_VISIBLE = ("visible", "initial")
_SHORTHANDS = {
    "background": "background-color",
    "font": "font-size",
    "text-decoration-line": "text-decoration",
}
_VARIABLE = re.compile(r"var\(\s*(--[\w-]+)\s*(?:,([^()]*))?\)")

_Colour = tuple[float, ...]
_Style = dict[str, str]


class _Declaration(NamedTuple):
    name: str
    value: str
    important: bool


class Look(NamedTuple):
    """What an element hands down to its children. A colour of None is not known."""

    removed: bool = False
    visible: bool = True
    struck: bool = False
    raised: bool = False
    size: float = 16
    colour: _Colour | None = (0, 0, 0, 1)
    ground: _Colour | None = (1, 1, 1, 1)
    variables: _Style | None = None

    @property
    def shows(self) -> bool:
        pairs = zip((self.colour or ())[:3], self.ground or (), strict=False)
        contrast = max((abs(ink - ground) for ink, ground in pairs), default=1)
        clear = self.colour is not None and self.colour[3] < 0.05
        return self.visible and not (self.removed or clear or self.size < 3.5 or contrast < 0.078)


class Styles:
    def __init__(self, sheets: Iterable[tuple[str, str]]) -> None:
        """`sheets` are the page's style sheets, each with the media that it is for."""
        self._matcher = Matcher()
        self._add(_BROWSER, by_page=False)
        for sheet, media in sheets:
            if _SCREEN.search(media):
                self._add(sheet, by_page=True)

    def _add(self, sheet: str, by_page: bool) -> None:
        for selectors, declarations in _rules(tinycss2.parse_stylesheet(sheet, True, True)):
            with suppress(SelectorError):  # A browser too drops a rule that it cannot parse.
                for selector in compile_selector_list(selectors):
                    if not selector.pseudo_element:
                        self._matcher.add_selector(selector, (by_page, declarations))

    def look(self, element: ElementWrapper, outer: Look) -> Look:
        if not (style := self._cascade(element)):
            return outer
        variables = outer.variables or {}
        if own := {name: value for name, value in style.items() if name.startswith("--")}:
            variables = variables | own
        for name, value in style.items():
            style[name] = _VARIABLE.sub(lambda use: variables.get(use[1], use[2] or ""), value)
        ground = outer.ground
        if (fill := style.get("background-color", "none")) != "none":
            colour = _colour(fill)
            ground = ground if colour and not colour[3] else colour
        if "background-image" in style or "background" in element.etree_element.attrib:
            ground = None
        size = _pixels(style.get("font-size", ""), outer.size)
        ink, visibility = style.get("color", "inherit"), style.get("visibility", "inherit")
        return Look(
            removed=outer.removed or _is_removed(style),
            visible=outer.visible if visibility == "inherit" else visibility in _VISIBLE,
            struck=outer.struck or "line-through" in style.get("text-decoration", ""),
            raised=outer.raised or style.get("vertical-align") == "super",
            size=outer.size if size is None or size > 99 else size,
            colour=outer.colour if ink in ("inherit", "currentcolor") else _colour(ink),
            ground=ground,
            variables=variables,
        )

    def _cascade(self, element: ElementWrapper) -> _Style:
        attributes = element.etree_element.attrib
        matched = sorted((match[3] for match in self._matcher.match(element)), key=lambda m: m[0])
        declared = [each for _, declarations in matched for each in declarations]
        if "style" in attributes:
            declared += _inline(attributes["style"])
        style = {
            name: attributes[attribute].lower()
            for attribute, name in (("color", "color"), ("bgcolor", "background-color"))
            if attribute in attributes
        }
        return style | {
            each.name: each.value for each in sorted(declared, key=lambda d: d.important)
        }


def _rules(nodes: Iterable[Any], parent: str = "") -> Iterator[tuple[str, list[_Declaration]]]:
    """Each rule's selectors and declarations, but for those that hold only on some devices."""
    for node in nodes:
        if node.type not in ("qualified-rule", "at-rule") or node.content is None:
            continue
        prelude = tinycss2.serialize(node.prelude).strip()
        content = tinycss2.parse_blocks_contents(node.content, True, True)
        if node.type == "qualified-rule":
            if parent:
                nested = prelude if "&" in prelude else f"& {prelude}"
                prelude = nested.replace("&", f":is({parent})")[:10_000]
            yield prelude, _declarations(content)
            yield from _rules(content, prelude)
        elif node.lower_at_keyword in ("layer", "supports") or (
            node.lower_at_keyword == "media" and _SCREEN.search(prelude)
        ):
            yield from _rules(content, parent)


@functools.lru_cache(maxsize=256)
def _inline(style: str) -> list[_Declaration]:
    return _declarations(tinycss2.parse_blocks_contents(style, True, True))


def _declarations(nodes: Iterable[Any]) -> list[_Declaration]:
    return [
        _Declaration(
            _SHORTHANDS.get(node.lower_name, node.lower_name),
            tinycss2.serialize(node.value).strip().lower()[:200],
            node.important,
        )
        for node in nodes
        if node.type == "declaration"
    ]


def _is_removed(style: _Style) -> bool:
    def below(name: str, limit: float, whole: float = 100) -> bool:
        amount = _pixels(style[name], whole) if name in style else None
        return amount is not None and amount < limit

    flat = any(below(name, 2) for name in ("height", "max-height", "width", "max-width"))
    return (
        style.get("display") == "none"
        or style.get("content-visibility") == "hidden"
        or below("opacity", 0.08, whole=1)
        or (flat and style.get("overflow") in ("hidden", "clip"))
        or any(below(name, -900) for name in _OFFSETS)
        or bool(re.match(r"rect\(([01](px)?[ ,]*){4}\)", style.get("clip", "")))
        or bool(re.match(r"inset\((50|100)%\)|circle\(0\D*\)", style.get("clip-path", "")))
        or bool(re.search(r"scale[xy]?\(0\)", style.get("transform", "")))
    )


def _pixels(value: str, outer: float) -> float | None:
    if not (match := re.match(r"\s*(-?\d*\.?\d+)([a-z%]*)", value)):
        return None
    return float(match[1]) * {"em": outer, "%": outer / 100, **_PIXELS}.get(match[2], 1)


@functools.lru_cache(maxsize=256)
def _colour(value: str) -> _Colour | None:
    colour = parse_color(value)
    if isinstance(colour, Color) and colour.space in ("srgb", "hsl", "hwb"):
        return tuple(colour.to("srgb"))
    return None

"""The archive of linked XML parts that a DOCX or XLSX file is.

A part can be a thousand times its packed size, so it is measured as a stream before it is parsed.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from lxml import etree

from analysts.documents import limits

Element = Any

_TEXT = re.compile(r">([^<]+)</(?:\w+:)?[tv]>")
_SAFELY = {"resolve_entities": False, "remove_comments": True, "remove_pis": True}


class Link(NamedTuple):
    kind: str
    part: str


class Package:
    def __init__(self, data: bytes) -> None:
        limits.check(data.count(b"PK\x01\x02"), limits.MAX_PARTS, "parts")
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        # `zipfile` stops at each member's declared size, so their sum bounds what can come out.
        expanded = sum(member.file_size for member in self._archive.infolist())
        limits.check(expanded, limits.MAX_EXPANDED_BYTES, "bytes once expanded")
        self.parts = {name.lower(): name for name in self._archive.namelist()}
        self._links: dict[str, dict[str, Link]] = {}
        self._markup = 0

    @property
    def main(self) -> str:
        return self.related("", "officeDocument")[0]

    def links(self, part: str) -> dict[str, Link]:
        """What a part refers to inside the file, by id."""
        if part not in self._links:
            folder, name = posixpath.split(part)
            listing = posixpath.join(folder, "_rels", f"{name}.rels")
            self._links[part] = {
                link.get("Id"): Link(
                    link.get("Type").rpartition("/")[2],
                    posixpath.normpath(posixpath.join("/", folder, link.get("Target"))).lstrip("/"),
                )
                for link in (self.tree(listing) if listing.lower() in self.parts else ())
                if link.get("TargetMode") != "External"
            }
        return self._links[part]

    def related(self, part: str, kind: str) -> list[str]:
        found = (link.part for link in self.links(part).values() if link.kind == kind)
        return [each for each in dict.fromkeys(found) if self.has(each)]

    def has(self, part: str) -> bool:
        return part.lower() in self.parts or unquote(part).lower() in self.parts

    def open(self, part: str) -> Any:
        return self._archive.open(self.parts.get(part.lower()) or self.parts[unquote(part).lower()])

    def tree(self, part: str) -> Element:
        for text in self._stream([part]):
            self._markup += text.count("<") - text.count("</") + text.count('="') + text.count("='")
            limits.check(self._markup, limits.MAX_MARKUP, "pieces of text and formatting")
        return etree.parse(self.open(part), etree.XMLParser(**_SAFELY)).getroot()

    def each(self, part: str, *tags: str) -> Iterator[Element]:
        """A part's elements with these tags, in a memory that does not grow with their number."""
        parser = etree.XMLPullParser(tag=[f"{{*}}{tag}" for tag in tags], **_SAFELY)
        source, held = self.open(part), 0
        while chunk := source.read(1 << 16):
            held += chunk.count(b"<") + chunk.count(b"=")
            limits.check(held, limits.MAX_MARKUP, "pieces of text and formatting")
            parser.feed(chunk)
            for _, element in parser.read_events():
                yield element
                element.clear()
                if (previous := element.getprevious()) is not None:
                    element.getparent().remove(previous)
                    held = 0
        parser.close()

    def check_count(
        self, parts: Iterable[str], marks: Iterable[str], limit: int, unit: str
    ) -> None:
        """Refuses the file if these bits of markup occur more often than the limit."""
        count = 0
        for text in self._stream(parts):
            count += sum(map(text.count, marks))
            limits.check(count, limit, unit)

    def check_characters(self, parts: Iterable[str], between: int = 0) -> None:
        """Refuses a file with too much text. `between` characters will part each two values."""
        count = 0
        for text in self._stream(parts):
            values = _TEXT.findall(text)
            count += sum(map(len, values)) + between * len(values)
            limits.check(count, limits.MAX_CHARACTERS, "characters")

    def _stream(self, parts: Iterable[str]) -> Iterator[str]:
        """The parts' markup, in stretches that each end with a whole tag."""
        for part in parts:
            source, rest = io.TextIOWrapper(self.open(part), "utf-8", "replace"), ""
            while chunk := source.read(1 << 20):
                whole, end, rest = (rest + chunk).rpartition(">")
                limits.check(len(rest), limits.MAX_CHARACTERS, "characters")
                yield f">{whole}{end}"

"""Splits a markdown file into its front matter and its body, and remembers each value's line."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from personas.errors import PersonaError, fault

MAX_BYTES = 1_000_000
MAX_DEPTH = 12

Address = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(---|\.\.\.)[ \t]*$", re.MULTILINE)
_PLAIN_VALUE = re.compile(r"\s*(?:- |[\w-]+: )\s*([^\s\"'\[{|>].*)")
_KEY = r"^(?:name|description|analysts|model|tools|fields|checks|review|examples):\s"
# Keys that open the file, or that a line of dashes closes, were meant as front matter.
_STRAY_KEYS = re.compile(rf"\A\s*{_KEY}|{_KEY}(?=(?s:.*)^[-\u2013\u2014]+[ \t]*$)", re.MULTILINE)
_LOST_TO_COMMENT = re.compile(r"[ \t]+#\S")
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


@dataclass
class FrontMatter:
    """Every scalar stays text until its key's type is known, so `no` and `1.10` are as typed."""

    path: Path
    body: str
    values: dict[str, object] = field(default_factory=dict)
    lines: dict[Address, int] = field(default_factory=dict)

    def fault(self, address: Address, message: str) -> str:
        while address and address not in self.lines:
            address = address[:-1]
        return fault(self.path, self.lines.get(address, 1), message)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise PersonaError(fault(path, 1, f"The file is over {MAX_BYTES:,} bytes. Shorten it."))
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise PersonaError(fault(path, line, "This is not UTF-8 text. Save it as UTF-8.")) from None
    except OSError as error:
        raise PersonaError(fault(path, 1, f"Cannot read the file: {error.strerror}.")) from None


def read(path: Path) -> FrontMatter:
    text = read_text(path)
    opening = _OPENING.match(text)
    if not opening:
        if stray := _STRAY_KEYS.search(text, 0, 2000):
            line = text.count("\n", 0, stray.start()) + 1
            cure = "Front matter must start the file, between two lines of `---`."
            raise PersonaError(fault(path, line, cure))
        return FrontMatter(path, text.strip())
    first = opening.group().count("\n") + 1
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        raise PersonaError(fault(path, first - 1, "End the front matter with a line of `---`."))
    # Blank lines in front make YAML's line numbers the file's own.
    source = "\n" * (first - 1) + text[opening.end() : closing.start()].replace("\xa0", " ")
    matter = FrontMatter(path, text[closing.end() :].strip())
    try:
        _check_shape(source, path)
        root = yaml.compose(source, _Loader)
    except yaml.YAMLError as error:
        raise PersonaError(_explain(error, source, path)) from None
    values = {} if root is None else _value(root, (), matter)
    if not isinstance(values, dict):
        raise PersonaError(fault(path, first, "Write the front matter as lines of `key: value`."))
    matter.values = {key: value for key, value in values.items() if value != ""}
    return matter


def _check_shape(source: str, path: Path) -> None:
    """Refuse aliases and deep nesting before they are expanded, and text that would be lost."""
    depth, lines = 0, source.splitlines()
    for event in yaml.parse(source, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        line = event.start_mark.line + 1 if event.start_mark else 1
        if depth > MAX_DEPTH:
            raise PersonaError(fault(path, line, f"This is nested over {MAX_DEPTH} deep."))
        if isinstance(event, yaml.AliasEvent):
            raise PersonaError(fault(path, line, "Put a value that starts with * in quotes."))
        is_plain = isinstance(event, yaml.ScalarEvent) and event.value and not event.style
        end = event.end_mark
        if is_plain and end and _LOST_TO_COMMENT.match(lines[end.line], end.column):
            cure = "YAML would drop everything from the #. Put the value in quotes."
            raise PersonaError(fault(path, end.line + 1, cure))


def _value(node: yaml.Node, address: Address, matter: FrontMatter) -> object:
    matter.lines.setdefault(address, node.start_mark.line + 1)
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, (*address, index), matter) for index, item in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        return node.value
    values = {}
    for key_node, value_node in node.value:
        key = str(key_node.value) if address else str(key_node.value).lower().replace("-", "_")
        line = key_node.start_mark.line + 1
        if key in values:
            raise PersonaError(fault(matter.path, line, f"`{key}` is given twice. Keep one."))
        matter.lines[(*address, key)] = line
        values[key] = _value(value_node, (*address, key), matter)
    return values


def _explain(error: yaml.YAMLError, source: str, path: Path) -> str:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return fault(path, 1, "The front matter holds a control character. Remove it.")
    lines = source.split("\n")
    number = min(mark.line, len(lines) - 2)
    line = lines[number]
    if line.lstrip(" ").startswith("\t"):
        return fault(path, number + 1, "Indent with spaces, not tabs.")
    if plain := _PLAIN_VALUE.fullmatch(line):
        quoted = '"' + plain[1].strip().replace("\\", "\\\\").replace('"', '\\"') + '"'
        cure = f"Put the value in quotes: {line[: plain.start(1)].lstrip()}{quoted}"
        return fault(path, number + 1, f"YAML misreads a colon or a symbol here. {cure}")
    return fault(path, number + 1, f"This is not valid YAML: {getattr(error, 'problem', '')}.")

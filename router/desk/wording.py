"""The engine's names and messages, in a reviewer's words."""

import mimetypes
import re

from router.export import CaseFile
from router.export.prose import prose

_NAME = r"[a-z][a-z\d]*(?:_[a-z\d]+)*"
_ADDRESS = rf"{_NAME}(?:\[\d+\]|(?<=[a-z\d])_[a-z\d]+)(?:\[\d+\])?(?:\.{_NAME}(?:\[\d+\])?)*"
_ABBREVIATION = re.compile(r"\b(?:[a-z]+\d+|[b-df-hj-np-tv-z]{1,3}[b-df-hj-np-tv-xz]|id|eob)\b")
_MOST_SPOKEN = 400


def words(address: str) -> str:
    """`bank_statement[4].transactions[1].amount` is `bank statement 4, transaction 1, amount`."""
    text = re.sub(r"(?<=\.)\w+(?=\[)", lambda table: _singular(table[0]), address)
    text = re.sub(r"(?<=\d)\[(\d+)\]", r" (\1)", text)
    text = re.sub(r"\[(\d+)\]", r" \1", text).replace("_", " ")
    text = re.sub(r"(?<=[\w)])\.(?=[a-z])", ", ", text)
    return _ABBREVIATION.sub(lambda found: found[0].upper(), text) if text.islower() else text


def _singular(noun: str) -> str:
    return re.sub(r"ies$", "y", noun) if noun.endswith("ies") else re.sub(r"(?<=x)es$|s$", "", noun)


def called(address: str) -> str:
    text = words(address)
    return text[:1].upper() + text[1:]


def worded(message: str, file: CaseFile, is_sentence: bool = True) -> str:
    """A message with its addresses as words. The names of the case's files are left as they are."""
    files = [source.name for source in file.result.documents]
    kept = "|".join(map(re.escape, sorted(files, key=len, reverse=True))) or "(?!)"

    def reword(found: re.Match[str]) -> str:
        name = found["address"] or found["quoted"]
        if name and "[" not in name and mimetypes.guess_type(name)[0]:
            return found[0]  # A file that the case no longer has.
        return (called if is_sentence and not found.start() else words)(name) if name else found[0]

    names = rf"{kept}|`(?P<quoted>{_ADDRESS})`|(?<![\w/.-])(?P<address>(?>{_ADDRESS}))(?!@)"
    return re.sub(r"`([^`]*)`", r"“\1”", re.sub(names, reword, message))


def spoken(markdown: str) -> str:
    """The end of an answer that is still being written, without its marks."""
    text = re.sub(r"[*`#|]+|(?<!\w)_+|-{3,}", "", prose(markdown).striptags())
    return text if len(text) <= _MOST_SPOKEN else "… " + text[-_MOST_SPOKEN:].partition(" ")[2]


def duration(seconds: float) -> str:
    """In its two largest units."""
    minutes, seconds = divmod(max(int(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    units = [(days, "d"), (hours, "h"), (minutes, "min"), (seconds, "s")]
    first = next((at for at, (count, _) in enumerate(units) if count), 3)
    return " ".join(f"{n} {unit}" for n, unit in units[first : first + 2] if n) or "0 s"


def dollars(amount: float) -> str:
    """A model's call often costs less than a cent."""
    return f"${amount:,.{4 if 0 < amount < 0.1 else 2}f}"

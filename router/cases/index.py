"""Each case's listing: the one narrow row from which it is listed, found and counted.

A case is found by its name, people, numbers and files, in any letter case or accent. Its search
text is its folded terms between bars, name first: `| muller , 17 | a . pdf |`. Every word stands
between spaces, so plain LIKE tells a whole term, a whole word and a part apart, and both databases
agree.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Literal

from pydantic import ValidationError
from sqlalchemy import ColumnElement, case, false, func, or_, select

from analysts.findings import Finding
from analysts.findings.names import named_in, same_name, surname
from personas import naming
from router.cases.records import Case
from router.results import Result
from threads.errors import InputError
from threads.records import encodable, now
from threads.store.rows import Row, Transaction
from threads.store.schema import cases, listings

Stage = Literal["working", "to_review", "waiting", "decided", "done"]
"""`waiting` is for documents. A case that is `done` finished with no need of a person, or was
cancelled."""

LONGEST_NAME = 200
_MOST_PEOPLE = 3
_IS_LISTED = select(listings.c.seq).where(listings.c.id == cases.c.id).exists()
_NUMBER = re.compile(r"(.+_)?(id|number|no|reference)")
_PRIVATE = re.compile(r"account|card|routing|social|ssn|tax|phone|passport|licen[cs]e")


def add(tx: Transaction, case: Case, result: Result | None = None) -> None:
    tx.insert(listings, _listing(tx.find(cases, id=case.id)[0], _columns(case, result), now()))


def put(tx: Transaction, case: Case, result: Result | None) -> None:
    """In the transaction that stores the case. Until it has a new result, it keeps its name."""
    where = {"id": case.id}
    if not (stored := tx.find(listings, lock=True, **where)):
        add(tx, case, result)
    elif result:
        tx.update(listings, where, **_columns(case, result, stored[0]["renamed"]), changed_at=now())
        if first := result.first_approval:  # It is for someone else to take now.
            tx.update(listings, {**where, "assignee": first.by}, assignee=None)
    else:
        tx.update(listings, where, status=case.status, stage=_stage(case.status), changed_at=now())


def rename(tx: Transaction, case_id: str, name: str | None) -> None:
    tx.update(listings, {"id": case_id}, renamed=name)
    for row in tx.find(cases, id=case_id):
        names = _names(Case.model_validate_json(row["body"]), _stored_result(row), name)
        tx.update(listings, {"id": case_id}, **names)


def clean_name(name: str, whose: str = "case") -> str | None:
    """None for a blank one."""
    if len(name := _one_line(name)) > LONGEST_NAME:
        raise InputError(f"A {whose}'s name has at most {LONGEST_NAME} characters. Shorten it.")
    return name or None


def unlisted(tx: Transaction) -> list[str]:
    """The cases that were stored before there were listings."""
    counts = [tx.query(select(func.count().label("n")).select_from(t)) for t in (cases, listings)]
    if counts[0] == counts[1]:
        return []
    return [row["id"] for row in tx.query(select(cases.c.id).where(~_IS_LISTED))]


def catch_up(tx: Transaction, case_ids: list[str]) -> None:
    """Another request or process may be doing the same."""
    missing = cases.select().where(cases.c.id.in_(case_ids), ~_IS_LISTED).order_by(cases.c.seq)
    tx.insert(listings, *map(_from_stored, tx.query(missing.with_for_update())))


def _from_stored(row: Row) -> Row:
    result = _stored_result(row)
    try:
        values = _columns(Case.model_validate_json(row["body"]), result)
    except ValidationError:  # It must still be listed, to be found and deleted.
        values = dict.fromkeys(("decision", "decided_by", "decided_at", "cost", "corrected"))
        values |= {"status": row["status"], "stage": _stage(row["status"])}
        values |= {"conditions": 0, "tokens": 0, "name": row["title"]}
        values["search"] = search_text(row["title"], [row["key"] or ""])
    corrections = (f.correction.at for f in _findings(result) if f.correction)
    signed_at = result.sign_off.at if result and result.sign_off else 0
    return _listing(row, values, max(row["created_at"], signed_at, *corrections))


def _listing(case: Row, values: Row, changed_at: int) -> Row:
    fixed = {name: case[name] for name in ("seq", "id", "key", "team", "created_at")}
    return {**fixed, **values, "changed_at": changed_at}


def _stored_result(row: Row) -> Result | None:
    with suppress(ValidationError):
        return Result.model_validate_json(row["result"] or "")
    return None


def _columns(case: Case, result: Result | None, renamed: str | None = None) -> dict[str, object]:
    signed = result.sign_off if result else None
    still_open = [check for check in (result.checks if result else ()) if check.is_open]
    stage = _stage(case.status)
    if stage == "to_review" and _awaits_documents(result):
        stage = "waiting"
    return {
        "status": case.status,
        "stage": "decided" if signed else stage,
        "decision": signed and signed.decision,
        "decided_by": signed and _one_line(signed.by)[:LONGEST_NAME],
        "decided_at": signed and signed.at,
        "conditions": len(still_open),
        "tokens": case.usage.tokens,
        "cost": None if case.usage.cost is None else float(case.usage.cost),
        "corrected": " ".join(sorted(set(_corrected(result)))) or None,
        **_names(case, result, renamed),
    }


def _awaits_documents(result: Result | None) -> bool:
    """A case that fell short, asks a question or lacks its second signer needs a person first."""
    is_idle = result and not (result.problems or result.is_waiting or result.first_approval)
    return bool(is_idle) and any(check.ask for check in (result.conditions if result else ()))


def _stage(status: str) -> Stage:
    if status in ("completed", "cancelled"):
        return "done"
    return "working" if status == "running" else "to_review"


def _names(case: Case, result: Result | None, renamed: str | None) -> dict[str, str]:
    fields = [f for f in (result.findings if result else ()) if f.is_trusted and f.value]
    people = (result.people if result else []) or _people(fields)
    numbers = (f.value for f in fields if _is_number(f) and not _PRIVATE.search(f.field))
    values = {
        "people": _joined(people),
        "surnames": _joined([surname(person) for person in people]),
        "number": next(numbers, None) or "",
    } | {f.field: f.value or "" for f in reversed(fields)}
    key = "" if BATCH_KEY.fullmatch(case.key or "") else case.key or ""
    is_read = any(values.values())
    by_team = _one_line(naming.fill(case.naming or naming.DEFAULT, values)) if is_read else ""
    name = (renamed or case.name or by_team or key or case.title)[:LONGEST_NAME]
    read = (f for f in _findings(result) if f.is_trusted and (f.type == "name" or _is_number(f)))
    files = [source.name for source in case.documents]
    terms = [key, by_team, *people, *map(surname, people), *(f.value or "" for f in read), *files]
    terms += (PurePosixPath(file).stem for file in files)
    if not files or not case.title.startswith(files[0][:50]):  # It is a text's first words.
        terms.append(case.title)
    return {"name": name, "search": search_text(name, terms)}


def _people(fields: list[Finding]) -> list[str]:
    """Where there are no records to say whom a case is about, its fields of the type `name` do."""
    people: list[str] = []
    for name in (name for f in fields if f.type == "name" for name in named_in(f.value or "")):
        if len(people) <= _MOST_PEOPLE and not any(same_name(name, each) for each in people):
            people.append(name)
    return people


def _joined(names: list[str]) -> str:
    names = list({name.casefold(): name for name in reversed(names)}.values())[::-1]
    if len(names) > _MOST_PEOPLE:
        names[_MOST_PEOPLE - 1 :] = ["others"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else "".join(names)


def _is_number(finding: Finding) -> bool:
    return finding.type == "text" and bool(_NUMBER.fullmatch(finding.field))


def _findings(result: Result | None) -> Iterator[Finding]:
    if result:
        yield from result.findings
        for record in result.records:
            yield from record.values.values()
            yield from (
                cell for rows in record.tables.values() for r in rows for cell in r.values()
            )


def _corrected(result: Result | None) -> Iterator[str]:
    """Without their numbers, so that `pay_stub.gross_pay` counts for any stub."""
    for finding in _findings(result):
        if finding.correction:
            yield re.sub(r"\[\d*\]|\s", "", finding.correction.field).lower()


def _one_line(text: str) -> str:
    if not text.isprintable():
        text = "".join(c if c.isprintable() else " " for c in text)
    return " ".join(text.split())


MOST_WORDS = 20
LONGEST_SEARCH = 1000
BATCH_KEY = re.compile(r"batch-[0-9a-f]{24}-\d+")

_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "þ": "th", "æ": "ae", "œ": "oe"}
    | dict.fromkeys("‐‑‒–—−", "-")
    | dict.fromkeys("'‘’‛ʻʼ`´′", "")
    | dict.fromkeys("|\0", " ")
)
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_WORD_OR_SIGN = re.compile(r"[^\W_]+|\S")
_PART_OF_AN_ID = re.compile(r"(?=.*[a-f])[0-9a-f]{8,24}")


def fold(text: str) -> str:
    if not text.isascii():
        # Before the table as well as after, since an apostrophe may decompose into an accent.
        apart = unicodedata.normalize("NFKD", encodable(text).translate(_PLAIN))
        text = "".join(c for c in apart if not _is_accent_or_unseen(c))
    return " ".join(_WORD_OR_SIGN.findall(text.casefold().translate(_PLAIN)))


def _is_accent_or_unseen(character: str) -> bool:
    return bool(unicodedata.combining(character)) or unicodedata.category(character) == "Cf"


def search_text(name: str, terms: Iterable[str]) -> str:
    given = list(dict.fromkeys([name, *terms]))
    accented = [unicodedata.normalize("NFC", each).lower() for each in given if not each.isascii()]
    given += (each.translate(_UMLAUTS) for each in accented)
    return f"| {' | '.join(dict.fromkeys(filter(None, map(fold, given))))} |"


def matches(search: str) -> list[ColumnElement[bool]]:
    """Each word must be found."""
    words = _bounded(search).split()[:MOST_WORDS]
    return [_matches(word) for word in words if fold(word)] or [false()] * bool(words)


def rank(search: str) -> ColumnElement[int]:
    """The very name, then a whole person, number or file name, then whole words, then parts."""
    text, folded = listings.c.search, fold(_bounded(search))
    return case(
        (text.startswith(f"| {folded} |", autoescape=True), 0),
        (text.contains(f"| {folded} |", autoescape=True), 1),
        (text.contains(f" {folded} ", autoescape=True), 2),
        else_=3,
    )


def _matches(word: str) -> ColumnElement[bool]:
    """Ids and a batch's keys are random digits, so only what is plainly meant for one finds it."""
    folded, lowered = fold(word), word.lower()
    found = [listings.c.search.contains(folded, autoescape=True)]
    if lowered.startswith("case_"):
        found.append(listings.c.id.startswith(lowered, autoescape=True))
    elif lowered.startswith("batch-"):
        found.append(listings.c.key.startswith(lowered, autoescape=True))
    elif _PART_OF_AN_ID.fullmatch(lowered):
        found.append(listings.c.id.contains(lowered))
    elif len(word) >= 8 and word.isdecimal():
        found.append(listings.c.id.startswith(f"case_{word}"))
    return or_(*found)


def _bounded(search: str) -> str:
    return encodable(search[:LONGEST_SEARCH]).replace("\0", " ")

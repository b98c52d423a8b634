"""Works out what late documents add to a case, and which of its pages they replace."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from analysts.casework import Analyst
from analysts.documents import Document, Page
from analysts.documents.formats import PIPED, TYPED, with_unique_names
from analysts.documents.masking import mask_documents
from analysts.findings import Place
from analysts.reading.gathered import Edition
from personas.errors import choices
from personas.team import Team
from router.cases.acts import Amended, Changed
from router.cases.changes import change_of_outcome, changes_between
from router.cases.inputs import sources_of, title_of
from router.cases.outcome import result_of
from router.cases.rechecking import recheck
from router.cases.records import FollowUp, Report, Turns
from router.cases.returns import require_functions
from router.cases.rules import cannot_read
from router.cases.store import Hold
from router.results import Change
from threads.errors import InputError


@dataclass(frozen=True)
class Late:
    document: Document
    """With an `edition` on each page that the case did not have."""
    replaces: Document | None

    @property
    def change(self) -> Change:
        before = self.replaces and self.replaces.name
        return Change(
            kind="document", name=self.document.name, before=before, after=self.document.name
        )

    @property
    def outdated(self) -> list[int]:
        """The numbers of the replaced document's pages that are gone or have changed."""
        if not self.replaces:
            return []
        kept = {(self.document.name, page.number, page.edition) for page in self.document.pages}
        name = self.replaces.name
        return [p.number for p in self.replaces.pages if (name, p.number, p.edition) not in kept]


async def amend(
    held: Hold,
    documents: Sequence[Document],
    late: Sequence[Late],
    analysts: Collection[Analyst],
    team: Team,
    by: str | None,
    reason: str,
) -> FollowUp:
    """Stages the late documents and the record of them. Returns the turn that is to read them."""
    if cannot_read(held.journal, team):
        await recheck(held, team, by, "Its team now reads documents by kind.")
    require_functions(held.journal)
    case, journal, turn = held.case, held.journal, Turns(held.journal).last + 1
    known_as = await asyncio.to_thread(mask_documents, documents) if case.setup.mask else documents
    names = {document.name: known.name for document, known in zip(documents, known_as, strict=True)}
    outdated = (
        Place(document=names[each.replaces.name], page=number)
        for each in late
        if each.replaces
        for number in each.outdated
    )
    amended = Amended(
        key=str(journal.length),
        by=by,
        reason=reason,
        edition=turn,
        before=case.documents,
        documents=tuple(each.change for each in late),
    )
    journal.stage(amended, Edition(key=str(turn), outdated=tuple(outdated)))
    for each in late:
        held.stage_document(each.document, each.replaces.name if each.replaces else None)
    now = with_late(documents, late)
    sources = {source.name: source for source in case.documents}
    sources |= {s.name: s for s in sources_of([e.document for e in late], case.setup, analysts)}
    held.case = case.but(
        documents=tuple(sources[document.name] for document in now),
        title=title_of(now, case.request),
    )
    text = ". ".join(each.change.display for each in late) + "."
    return FollowUp(key=str(turn), purpose="documents", text=text, thread=turn)


async def note_changes(held: Hold, amended: Amended) -> None:
    """Stages what came of the last amendment, if any work has been done on it since that was."""
    journal = held.journal
    noted = journal.get(Changed, amended.key)
    if noted and journal.at(noted) > journal.last_at(Report):
        return
    before = await journal.as_of(int(amended.key))
    then = result_of(held.case.but(documents=amended.before), before)
    now = result_of(held.case, journal)
    changes = (*changes_between(then, now, journal), *change_of_outcome(then, now))
    journal.stage(Changed(key=amended.key, changes=(*amended.documents, *changes)))


def late_documents(
    held: Sequence[Document],
    given: Sequence[Document],
    edition: int,
    *,
    replaces: str | None,
    keep_both: bool,
) -> list[Late]:
    """Without those that the case has already, under any name."""
    by_name = {document.name: document for document in held}
    known = {document.sha256 for document in held}
    if replaces is not None and (keep_both or len(given) != 1):
        raise InputError("To replace a document by name, give one file, and do not keep both.")
    late: list[Late] = []
    for document in given:
        if document.sha256 in known:
            if replaces in by_name and by_name[replaces].sha256 != document.sha256:
                raise InputError(f"The case has {document.name} already, as another document.")
            continue
        known.add(document.sha256)
        if replaces is not None and replaces not in by_name:
            raise InputError(f"This case has no file `{replaces}`. {choices(replaces, by_name)}")
        is_named = not (keep_both or _is_nameless(document))
        old = by_name[replaces] if replaces else by_name.get(document.name) if is_named else None
        others = [each for each in (*held, *(each.document for each in late)) if each is not old]
        named = with_unique_names([*others, document])[-1]
        was = {p.number: p for p in old.pages} if old and old.name == named.name else {}
        pages = (_dated(page, was.get(page.number), edition) for page in document.pages)
        late.append(Late(named.but(pages=tuple(pages)), old))
    return late


def with_late(held: Sequence[Document], late: Sequence[Late]) -> list[Document]:
    """A replacement takes the place of what it replaces, so that records keep their numbers."""
    instead = {each.replaces.name: each.document for each in late if each.replaces}
    kept = (instead.get(document.name, document) for document in held)
    return [*kept, *(each.document for each in late if not each.replaces)]


def _is_nameless(document: Document) -> bool:
    return document.name in (TYPED, PIPED)


def _dated(page: Page, old: Page | None, edition: int) -> Page:
    """A picture may have changed although its text has not."""
    if old and page.text and not page.scanned and old.but(edition=0) == page.but(edition=0):
        return old
    return page.but(edition=edition)

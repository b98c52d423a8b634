"""What a job's thread is given: its pages, the talk so far, earlier reports and its task."""

from collections.abc import Sequence

from analysts.casework import Casework
from analysts.documents import Document
from analysts.documents.formats import PIPED, TYPED
from analysts.documents.parts import digest_message
from analysts.reading.gathered import Packet
from analysts.reading.reader import DIGEST_TOKENS, flat_fields
from analysts.records import pages_of
from personas.findings import OTHER
from personas.team import Persona
from router.cases.acts import Amended
from router.cases.records import Report
from router.work import prompts
from threads.records import Draft

QUESTION_FILE = "question.txt"


def pages_for(
    persona: Persona, documents: Sequence[Document], packet: Packet | None, *, is_entry: bool
) -> Sequence[Document]:
    """Of a sorted packet, an analyst gets its kinds, and a router the pages that are nobody's."""
    shares_its_thread = persona.flow == "group"
    readers = [*persona.analysts.values()] * shares_its_thread if persona.analysts else [persona]
    if not packet or any(flat_fields(r) or not r.records for r in readers):
        return documents
    others = [OTHER] * bool(persona.analysts or is_entry)
    return pages_of(documents, packet.of(*persona.records, *others))


def newer_than(edition: int, documents: Sequence[Document]) -> Sequence[Document]:
    if edition < 0:
        return documents
    kept = (d.but(pages=tuple(p for p in d.pages if p.edition > edition)) for d in documents)
    return [document for document in kept if document.pages]


def late_note(case: Casework, since: int) -> Draft:
    """Which documents have come or been replaced since this edition."""
    late = (each for each in case.journal.all(Amended) if each.edition > since)
    changes = ". ".join(change.display for each in late for change in each.documents)
    return Draft.of(case.masked(prompts.LATE.format(changes=changes)))


def briefing(
    task: str | None, conversation: Sequence[str], reports: Sequence[Report]
) -> list[Draft]:
    """The task comes last, so that the rest is a stable prefix."""
    drafts = recounted(conversation)
    if reports:
        told = (prompts.REPORT.format(analyst=r.analyst, answer=r.answer) for r in reports)
        drafts.append(Draft.of(prompts.EARLIER_REPORTS.format(reports="\n\n".join(told))))
    return [*drafts, Draft.of(prompts.TASK.format(task=task) if task else prompts.DEFAULT_TASK)]


def recounted(conversation: Sequence[str]) -> list[Draft]:
    """As one message, which the store keeps once for all the threads that hold it."""
    text = prompts.CONVERSATION.format(lines="\n\n".join(conversation))
    return [Draft.of(text, shared="conversation")] if conversation else []


def question_in(documents: Sequence[Document]) -> str | None:
    """The task of an analyst that has no goal and no documents: what was typed, or their gist."""
    asking = [d for d in documents if d.name in (TYPED, PIPED, QUESTION_FILE)] or documents
    if sum(len(document.text) for document in asking) <= DIGEST_TOKENS * 3:
        return "\n\n".join(document.text for document in asking).strip() or None
    return digest_message(asking, DIGEST_TOKENS).text

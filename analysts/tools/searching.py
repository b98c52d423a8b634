"""The tool that searches a case's documents and a persona's reference files."""

from collections.abc import Mapping

from analysts.documents.search import shared_index
from analysts.tools.context import ToolContext, ToolError
from analysts.tools.declaration import tool
from threads.errors import InputError


def _check(settings: Mapping[str, str]) -> None:
    if settings.get("search", "both") not in ("both", "words"):
        raise InputError("The setting `search` must be `words` or `both` (words and meaning).")


@tool(check=_check)
def file_search(context: ToolContext, query: str) -> str:
    """Find the passages of the documents that best match a query, with their names and pages.

    Args:
        query: A question, or the words to look for.
    """
    documents = [*context.documents, *context.knowledge]
    if not documents:
        raise ToolError("There are no documents to search.")
    by_meaning = context.settings.get("search") != "words"
    try:
        hits = shared_index().search(query, documents, by_meaning=by_meaning)
    except InputError as error:
        advice = " With --set search=words, no embedding model is needed." if by_meaning else ""
        raise ToolError(f"{error}{advice}") from None
    passages = (f"[{hit.document}, p. {hit.page}]\n{hit.text}" for hit in hits)
    return "\n\n".join(passages) or "No passage matches. Try other words."

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysts.documents import Document, Page, embeddings
from analysts.documents.search import Index
from analysts.tools.context import ToolError
from threads.errors import InputError


def document(name, *pages):
    numbered = tuple(Page(number=n, text=text) for n, text in enumerate(pages, 1))
    return Document(name=name, sha256="", pages=numbered)


LEASE = document("lease.pdf", "The rent is 1,250.00 a month.", "Dogs and cats are not allowed.")
MENU = document("menu.txt", "The café serves ﬁsh. 東京の寿司")


def by_words(query, documents, index=None, **options):
    return (Index() if index is None else index).search(
        query, documents, by_meaning=False, **options
    )


@pytest.mark.parametrize(
    ("query", "place"),
    [
        ("Is a dog allowed?", ("lease.pdf", 2)),
        ("1,250.00", ("lease.pdf", 1)),
        ("CAFE", ("menu.txt", 1)),
        ("fish", ("menu.txt", 1)),
        ("寿司", ("menu.txt", 1)),
    ],
)
def test_the_best_hit_names_its_document_and_page(query, place):
    hit = by_words(query, [LEASE, MENU])[0]
    assert (hit.document, hit.page) == place


def test_other_documents_in_the_index_are_never_hits():
    index = Index()
    assert by_words("rent", [LEASE], index)
    assert by_words("rent", [MENU], index) == []


def test_the_index_is_keyed_by_content():
    index = Index()
    by_words("rent", [LEASE, MENU], index)
    assert by_words("rent", [LEASE.but(name="copy.pdf")], index)[0].document == "copy.pdf"
    assert len(index) == 2
    assert "900" in by_words("rent", [document("lease.pdf", "The rent is 900.")], index)[0].text


def test_the_index_is_bounded_and_a_dropped_document_is_found_again():
    index = Index(max_characters=70)
    for documents, query in [([LEASE], "rent"), ([MENU], "serves"), ([LEASE], "rent")]:
        assert len(by_words(query, documents, index)) == 1
        assert len(index) == 1
    with pytest.raises(InputError, match="at most 70"):
        by_words("rent", [LEASE, MENU], index)


@settings(derandomize=True, deadline=None)
@given(st.text() | st.lists(st.sampled_from([*'"*():^-\0', "NEAR", "OR", "rent"])).map(" ".join))
def test_any_query_is_safe_and_scores_fall_from_one_to_zero(query):
    scores = [hit.score for hit in by_words(query, [LEASE, MENU])]
    assert scores == sorted(scores, reverse=True)
    assert all(0 < score <= 1 for score in scores)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(30, 200), st.floats(0, 0.5), st.sampled_from([" ", "\n"]))
def test_chunks_keep_to_their_size_and_lose_no_word(size, share, gap):
    words = [f"w{n}" for n in range(60)]
    text = document("a", gap.join(words))
    hits = by_words(" ".join(words), [text], chunk_size=size, overlap=int(size * share), limit=99)
    assert all(len(hit.text) <= size for hit in hits)
    assert {word for hit in hits for word in hit.text.split()} == set(words)


@pytest.mark.skipif(not embeddings.available(), reason="needs the `examples` extra")
def test_meaning_finds_what_words_miss_and_embeds_only_what_is_new(monkeypatch):
    assert by_words("pet policy", [LEASE, MENU]) == []
    assert Index().search("pet policy", [LEASE, MENU])[0].page == 2
    embedded, embed = [], embeddings.embed
    monkeypatch.setattr(embeddings, "embed", lambda texts: embedded.extend(texts) or embed(texts))
    Index().search("pets", [document("lease.pdf", LEASE.pages[0].text, "One parrot may stay.")])
    assert embedded == ["pets", "One parrot may stay."]


async def test_file_search_covers_documents_and_knowledge(call):
    given = {"documents": [LEASE], "knowledge": [MENU], "settings": {"search": "words"}}
    output = await call("file_search", given, query="rent fish")
    assert "[lease.pdf, p. 1]\nThe rent" in output
    assert "[menu.txt, p. 1]" in output
    assert "No passage" in await call("file_search", given, query="zebra")
    with pytest.raises(ToolError, match="no documents"):
        await call("file_search", query="rent")

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysts.documents import Document, Page
from analysts.tools.citations import check_citations

PAGES = (
    Page(number=1, text='The tenant’s rent is\n$5,600 a month (net), for the "Premises" alone.'),
    Page(number=2, text="Dogs are not allowed."),
    Page(number=3, text="", scanned=True),
)
DOCUMENTS = [Document(name="in/lease.pdf", sha256="", pages=PAGES)]


@pytest.mark.parametrize(
    "form",
    [
        'No: "{}" [in/lease.pdf, p. 1].',
        'Not "free", but “{}.” (Lease.pdf, page 1)',
        '**"{}"** [lease p.1]',
        "It's so: '{}' [Source: lease.pdf: pp. 1–2]",
        "> {}\n[lease.pdf]",
        '> "{}" — [lease.pdf, p. 1]\n\nSources: [lease.pdf, p. 1] (see page 2)',
    ],
)
def test_near_spellings_are_checked(form):
    assert (
        check_citations(form.format("the tenant's rent is $5,600 a month (net)"), DOCUMENTS) == []
    )
    (fault,) = check_citations(form.format("the tenant's rent is $5,000 a month"), DOCUMENTS)
    assert "is not on that page" in fault


@pytest.mark.parametrize("quote", ["rent is ... a month", 'for the "Premises" alone'])
def test_omissions_and_inner_quotes_are_allowed(quote):
    assert check_citations(f'"{quote}" [lease.pdf, p. 1]', DOCUMENTS) == []


@pytest.mark.parametrize(
    ("citation", "message"),
    [
        ('"Dogs are not" [lease.pdf, p. 1]', "It is on page 2 of in/lease.pdf."),
        ('"600 a month" [lease.pdf, p. 1]', "not on that page"),
        ('"rent is $5" [lease.pdf, p. 1]', "not on that page"),
        ('"a month ... rent is" [lease.pdf, p. 1]', "not on that page"),
        ('"never the "Premises" alone" [lease.pdf, p. 1]', "not on that page"),
        ('"..." [lease.pdf, p. 1]', "not on that page"),
        ('"Dogs" [deed.pdf, p. 2]', "names no document"),
        ('"Dogs" [lease.pdf, p. 9]', "does not have"),
        ('"Dogs" [lease.pdf, p. 3]', "is a picture"),
        ("Cats may stay [lease.pdf, p. 1]", "quotes no words"),
    ],
)
def test_each_false_citation_gets_a_message(citation, message):
    (fault,) = check_citations(f'"Dogs are not allowed" [lease.pdf, p. 2]. {citation}', DOCUMENTS)
    assert message in fault


@settings(derandomize=True, deadline=None)
@given(st.text(alphabet="\"'“”[]()>., p1\n"))
def test_an_answer_that_cites_nothing_never_passes(text):
    assert check_citations(text, DOCUMENTS)

"""Documents from bytes and from file objects."""

import io
from types import SimpleNamespace

import pytest

from analysts.documents import limits
from personas.team import BUNDLED
from router import Router
from tests.teams import POEM, write_team
from threads.errors import InputError
from threads.testing import ScriptedModel

PDF = next((BUNDLED / "loans" / "samples").rglob("*.pdf"))
DATA = POEM.encode()


class Trickle:
    def __init__(self, data):
        self._data = io.BytesIO(data)

    def read(self, size):
        return self._data.read(3)


@pytest.fixture
def router(tmp_path):
    return Router.load(write_team(tmp_path / "solo", ann=""), model=ScriptedModel(lambda r: "Ok."))


def names(router, *given):
    return [document.name for document in router.analyze(*given).documents]


def test_a_file_is_the_same_case_by_its_path_its_bytes_and_its_object(router):
    first = router.analyze(PDF, case="one")
    with PDF.open("rb") as file:
        assert router.analyze(file, case="one") == first and not file.closed
    assert router.analyze((PDF.name, PDF.read_bytes()), case="one") == first
    (unnamed,) = router.cases.documents(router.analyze(PDF.read_bytes()).case_id)
    assert (unnamed.name, unnamed.media_type) == ("document", "application/pdf")


@pytest.mark.parametrize(
    "content", [DATA, bytearray(DATA), memoryview(DATA), io.StringIO(POEM), Trickle(DATA)]
)
def test_content_is_read_whole(router, content):
    assert router.cases.documents(router.analyze(content).case_id)[0].text == POEM


def test_several_keep_their_order_and_get_unique_names(router):
    upload = SimpleNamespace(filename=r"C:\scans\pond.txt", read=io.BytesIO(DATA).read)
    given = [DATA, DATA], ("a.csv", io.BytesIO(b"a,b\n1,2\n")), upload
    assert names(router, *given) == ["document", "document (2)", "a.csv", "pond.txt"]
    assert names(router, {"x.txt": DATA, "y.txt": DATA}.items()) == ["x.txt", "y.txt"]


def test_what_cannot_be_read_is_refused_with_its_cause(router, monkeypatch):
    spent, closed = io.BytesIO(DATA), io.BytesIO(DATA)
    spent.read()
    closed.close()
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2_000_000)
    faults = [
        (spent, r"seek\(0\)"),
        (closed, "Pass it open"),
        (b"", "empty"),
        (("a.pdf", b"%PDF-1.7 and no more"), "a.pdf"),
        (SimpleNamespace(read=lambda size: b"x" * size), "too large"),
        (SimpleNamespace(read=lambda size: None), "gives no bytes"),
        (42, "as a file object"),
    ]
    for given, cause in faults:
        with pytest.raises(InputError, match=cause):
            router.analyze(given)
    assert list(router.cases.list()) == []

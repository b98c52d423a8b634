import json

import jsonschema
import pytest

from analysts.documents import Page
from analysts.findings import assess, reserved_tokens
from personas.findings import Declarations
from tests.analysts.findings.citing import Script, cite, declarations, document, extract_x

BILL = document("Visit $50\nX-ray $70")
VISIT, XRAY = cite("Visit $50", "50"), cite("X-ray $70", "70")


async def test_only_failed_values_are_asked_for_again():
    ask = Script({"x": [VISIT, cite("X-ray $70", "90")]}, {"x": [VISIT, XRAY]})
    found = await extract_x("list of money", [BILL], ask)
    assert [(each.value, each.status) for each in found] == [("50", "verified"), ("70", "verified")]
    assert "x = 90" in ask.prompts[1]
    assert "50" not in ask.prompts[1]


async def test_a_withdrawn_lie_stays_on_record():
    ask = Script({"x": [cite("Visit $90", "90")]}, {})
    assert [each.status for each in await extract_x("money", [BILL], ask)] == ["unverified"]


@pytest.mark.parametrize("raw", ["", "[1]", '{"x": [{"quo', '{"x": 5}', "{}", '{"x":' * 9000 + "}"])
async def test_malformed_json_is_a_failed_value(raw):
    ask = Script(raw)
    [found] = await extract_x("money", [BILL], ask)
    assert (found.status, len(ask.prompts)) == ("unverified", 2)
    [mended] = await extract_x("money", [BILL], Script(raw, {"x": [VISIT]}))
    assert mended.status == "verified"


async def test_a_blank_entry_beside_a_verified_value_costs_no_second_question():
    ask = Script({"x": [VISIT, cite("Visit $50", "")]})
    [found] = await extract_x("money", [BILL], ask)
    assert (found.value, len(ask.prompts)) == ("50", 1)


async def test_fenced_json_is_read():
    ask = Script(f"```json\n{json.dumps({'x': VISIT})}\n```")
    assert (await extract_x("money", [BILL], ask))[0].value == "50"


async def test_a_missing_value_is_not_found_and_not_asked_for_again():
    ask = Script({})
    [found] = await extract_x("money", [BILL], ask)
    assert (found.status, found.value, len(ask.prompts)) == ("not_found", None, 1)


async def test_nothing_is_asked_where_no_page_could_hold_the_value():
    ask = Script({})
    [found] = await extract_x({"type": "money", "labels": "Limit"}, [BILL], ask)
    assert (found.status, ask.prompts) == ("not_found", [])
    assert "Limit" in found.why


async def test_a_value_read_from_a_picture_is_kept_but_unverified():
    picture = BILL.but(pages=(Page(number=1, text="", scanned=True),))
    [found] = await extract_x("money", [picture], Script({"x": [VISIT]}))
    assert (found.status, found.value) == ("unverified", "50")


async def test_the_schema_allows_only_a_pages_own_lines():
    ask = Script({})
    await extract_x("money", [document('3" pipe $50', "X-ray $70")], ask)
    schema = jsonschema.Draft202012Validator(ask.schemas[0])
    offered = cite("3' pipe $50", "50")
    assert schema.is_valid({"x": [offered]})
    assert not schema.is_valid({"x": [cite("X-ray $90", "90", page=2)]})
    assert not schema.is_valid({"x": [cite("X-ray $70", "70", page=1)]})
    [found] = await extract_x("money", [document('3" pipe $50')], Script({"x": [offered]}))
    assert found.status == "verified"


async def test_a_schema_too_large_for_strict_mode_lets_the_model_quote_freely():
    ask = Script({})
    await extract_x("list of money", [document("\n".join(f"Row ${n}" for n in range(1200)))], ask)
    assert "enum" not in json.dumps(ask.schemas[0])
    assert ask.schemas[0]["properties"]["x"]["maxItems"] == 1200


@pytest.mark.parametrize("pages", [1, 2])
async def test_a_table_is_summed_across_parts_that_lack_its_heading(pages):
    spec = {"type": "list of money", "labels": ["Debits"]}
    pieces = ["Item | Debits\nFee | 50", "Fee | 50"]
    whole = document(*pieces) if pages == 2 else document(pieces[0] + "\nFee | 50\nEnd")
    pieces[1] += "\nEnd" * (pages == 1)
    found = []
    for number, text in zip([1, pages], pieces, strict=True):
        part = whole.but(pages=(Page(number=number, text=text),))
        ask = Script({"x": [cite("Fee | 50", "50", page=number)]})
        found += await extract_x(spec, [part], ask, whole=[whole])
    team = Declarations(fields={"x": spec}, figures={"total": "sum(x)"})
    assert assess(team, found).figures[0].value == "100"
    assert assess(team, found * 2).figures[0].value == "100"


def test_more_fields_reserve_more_room():
    fields = declarations("claims").fields
    assert 0 == reserved_tokens({}) < reserved_tokens({"a": fields["deductible"]}) < 500
    assert reserved_tokens(fields) > 1000


async def test_a_value_by_its_label_that_the_analyst_skips_is_flagged():
    spec = {"type": "money", "labels": "Debts"}
    pages = [document("Nothing here."), document("Debts 520.00", name="b.txt")]
    found = [f for page in pages for f in await extract_x(spec, [page], Script({}))]
    (flag,) = assess(Declarations(fields={"x": spec}), found).flags
    assert flag.startswith("x may have been missed (b.txt, page 1).")

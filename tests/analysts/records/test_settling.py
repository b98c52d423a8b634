import json
import re

import jsonschema
import pytest

from analysts.records import settle, split
from tests.analysts.records.reading import column, kinds_of, pages
from tests.analysts.records.test_reading import GROSS, HEAD, STUB

ODD_STUB = STUB.format(gross=GROSS).replace("Pay date:", "Money arrives:")
UNSIGNED = HEAD.format(closing="1,454.90") + (
    "Date    Details   Amount\n12/20   Grocer     45.10\n01/05   Pay       500.00"
)


async def settled(*texts, room=8_000, **pointers):
    """The model points at the line that holds the first of each pair, and claims the second."""
    prompts = []

    async def ask(prompt, schema):
        prompts.append(prompt)

        def point(words, value):
            return {"line": int(re.search(rf"(\d+): .*{words}", prompt)[1]), "value": value}

        def answer(key):
            given = pointers.get(key.partition("_")[2])
            return (
                [point(*each) for each in given] if type(given) is list else given and point(*given)
            )

        reply = {key: answer(key) for key in schema["properties"]}
        jsonschema.validate(reply, schema)
        return json.dumps(reply)

    documents, kinds = pages(*texts), kinds_of("loans")
    done = await settle(split(documents, kinds), documents, kinds, ask, room)
    return done.records, prompts


async def test_nothing_is_asked_of_what_code_has_read():
    assert (await settled(STUB.format(gross=GROSS)))[1] == []


async def test_a_model_is_shown_only_the_open_document_and_asked_only_for_what_it_lacks():
    other = STUB.format(gross=GROSS).replace("Ada Sample", "Bo Other")
    (_, record), (prompt,) = await settled(other, ODD_STUB, pay_date=("arrives", "03/13/2026"))
    assert "Bo Other" not in prompt and "gross_pay" not in prompt
    found = record.values["pay_date"]
    assert (found.value, found.status, found.read_by) == ("2026-03-13", "verified", "model")


@pytest.mark.parametrize(
    "pointer", [("arrives", "03/14/2026"), ("arrives", "03/08/2026"), ("Net pay", "03/13/2026")]
)
async def test_an_invented_value_or_another_field_s_is_refused(pointer):
    (record,), _ = await settled(ODD_STUB, pay_date=pointer)
    assert record.values["pay_date"].status == "not_found"


async def test_a_model_s_signs_count_only_if_the_statement_then_adds_up():
    (right,), (prompt,) = await settled(UNSIGNED, transactions=[("Grocer", "-45.10")])
    assert "1545.10 against 1454.90" in prompt
    assert column(right, "transactions") == ["-45.10", "500.00"]
    (wrong,), _ = await settled(UNSIGNED, transactions=[("Pay", "-500.00")])
    assert column(wrong, "transactions") == ["45.10?", "500.00?"]


async def test_documents_that_do_not_fit_one_question_get_several():
    stubs = [ODD_STUB.replace("Ada", name) for name in ("Ada", "Bo", "Cy")]
    assert len((await settled(*stubs))[1]) == 1
    assert len((await settled(*stubs, room=420))[1]) == 3

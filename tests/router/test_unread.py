"""No figure of flat fields rests on what nobody read, and `resume` reads just that."""

import json
import re

from analysts.documents import Page
from router import Router
from tests.router.packets import figures, packet
from tests.teams import seen, write_team
from threads.errors import ServiceError
from threads.testing import ScriptedModel

BILLS = """
fields:
  lines: {type: list of money, labels: [Amount]}
  discount: {type: money, labels: [Discount]}
figures:
  billed: sum(lines)
  rebate: first(discount, 0)
checks:
  within_limit: billed <= 1000, because That is the limit.
"""
PADDING = "The work was done as agreed in the contract. " * 150


def bill(*amounts):
    return packet(*(f"{PADDING}\nAmount: {amount}\n" for amount in amounts))


def extractor(spoil=lambda shown: None, window=4096):
    """Cites each amount that it is shown, unless `spoil` has another answer."""

    def answer(request):
        wanted = request.profile.output.json_schema["properties"] if request.profile.output else ()
        if "lines" not in wanted:
            return '{"recommendation": "refer"}' if wanted else "Read."
        pages = re.findall(r'page="(\d+)">([^<]*)', seen(request))
        shown = [(n, v) for n, text in pages for v in re.findall(r"Amount: ([\d.]+)", text)]
        cited = [{"quote": v, "value": v, "document": "packet.txt", "page": n} for n, v in shown]
        return spoil(seen(request)) or json.dumps({"lines": cited})

    return ScriptedModel(answer, context_window=window)


def extractions(model):
    asked = (r for r in model.requests if r.profile.output and "lines" in str(r.profile.output))
    return [re.findall(r"Amount: ([\d.]+)", seen(request)) for request in asked]


def test_a_part_that_failed_leaves_sums_and_stand_ins_unknown_until_it_is_read(tmp_path):
    team = write_team(tmp_path / "bills", clerk=BILLS)
    down = extractor(lambda shown: "9000.00" in shown and ServiceError("No quota."))
    result = Router.load(team, model=down).analyze(bill("100.00", "200.00", "9000.00"))
    assert (result.status, figures(result)) == ("incomplete", {"billed": None, "rebate": None})
    assert result.checks[0].status == "unknown"

    result = Router.load(team, model=extractor()).resume(result.case_id)
    assert figures(result) == {"billed": "9300.00", "rebate": "0"}
    assert result.checks[0].status == "failed"


def test_an_unreadable_page_leaves_a_sum_unknown_until_a_person_gives_the_list(tmp_path):
    router = Router.load(write_team(tmp_path / "bills", clerk=BILLS), model=extractor())
    result = router.analyze(packet("Amount: 100.00", Page(number=2, text="", unread="Corrupt.")))
    assert figures(result)["billed"] is None
    assert any("packet.txt page 2 went unread" in flag for flag in result.flags)

    result = router.cases.correct(result.case_id, {"lines": "100; 50"}, by="Lee", reason="Paper.")
    assert figures(result)["billed"] == "150"


def test_a_malformed_extraction_names_its_pages_and_is_all_that_a_resume_asks_again(tmp_path):
    team = write_team(tmp_path / "bills", clerk=BILLS)
    garbling = extractor(lambda shown: "200.00" in shown and "Certainly!")
    result = Router.load(team, model=garbling).analyze(bill("100.00", "200.00", "300.00"))
    assert (result.status, figures(result)["billed"]) == ("incomplete", None)
    assert result.problems == ["The model's extraction from packet.txt page 2 was malformed."]

    model = extractor()
    result = Router.load(team, model=model).resume(result.case_id)
    assert (result.problems, figures(result)["billed"]) == ([], "600.00")
    assert extractions(model) == [["200.00"]]


def test_a_short_file_whose_extraction_was_malformed_is_asked_for_again(load, tmp_path):
    team, answers = write_team(tmp_path / "bills", clerk=BILLS), ["[", "["]
    router = load(team, extractor(lambda shown: answers and answers.pop()))
    result = router.analyze(packet("Amount: 100.00"))
    assert (result.status, result.answer) == ("incomplete", "Read.")
    result = router.resume(result.case_id)
    assert (result.problems, figures(result)["billed"]) == ([], "100.00")


def test_a_list_whose_answer_outgrows_the_window_is_extracted_in_parts(tmp_path):
    router = Router.load(write_team(tmp_path / "bills", clerk=BILLS), model=extractor(window=8192))
    result = router.analyze(packet("".join(f"Amount: {n}.00\n" for n in range(1, 601))))
    assert (result.problems, figures(result)["billed"]) == ([], "180300.00")

"""Every item of a long list counts, however many parts it is read in."""

import json
import re

import pytest

from router import Router
from tests.teams import seen, write_team
from threads.providers.models import estimate_tokens
from threads.testing import ScriptedModel

BILLS = "fields:\n  lines: {type: list of money, labels: [Amount]}\nfigures:\n  billed: sum(lines)"


@pytest.mark.parametrize("window", [8_192, 32_768, 128_000])
def test_six_hundred_equal_rows_are_all_summed(tmp_path, window):
    answers = []

    def clerk(request):
        if not request.profile.output:
            return "Read."
        rows = re.findall(r"Storage \| 5\.00", seen(request))
        entries = [{"quote": row, "value": "5.00", "document": "a.csv", "page": 1} for row in rows]
        answers.append(json.dumps({"lines": entries}))
        return answers[-1]

    (tmp_path / "a.csv").write_text("Item,Amount\n" + "Storage,5.00\n" * 600)
    model = ScriptedModel(clerk, context_window=window)
    router = Router.load(write_team(tmp_path / "bills", clerk=BILLS), model=model)
    result = router.analyze(tmp_path / "a.csv")
    assert (result.status, result.figures[0].value) == ("completed", "3000.00")
    assert max(map(estimate_tokens, answers)) <= min(window * 3 // 4, 16_000)

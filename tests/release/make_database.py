"""Writes `database.sql.gz` and `results.json.gz`. Run it with PYTHONPATH at release 9863f43.

For each of `loans` and `claims` there are three cases on the team's sample, made with a scripted
model: one corrected and signed off, one that waits for review, and one cut off before its summary.
"""

import gzip
import json
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from tests.analysts.findings.test_teams import citing

from personas.team import BUNDLED
from router import Router
from tests.router.desk.scripted import LOAN
from threads.testing import ScriptedModel

CLAIM = {
    "insured_name": ["Juniper Q. Placeholder"],
    "cover_start": ["January 1, 2026"],
    "cover_end": ["December 31, 2026"],
    "deductible": ["250.00"],
    "coinsurance": ["20%"],
    "cover_limit": ["25,000.00"],
    "claimant_name": ["Placeholder, Juniper"],
    "loss_date": ["03/14/2026"],
    "reported_date": ["03/20/2026"],
    "other_insurance": ["No"],
    "charge_lines": ["420.00", "385.00", "230.00"],
    "charges_total": ["1,135.00"],
}
TEAMS = {
    "loans": ("overstated_income", LOAN, {"income_total": "7,450"}),
    "claims": ("inflated_total", CLAIM, {"charges_total": "1,035"}),
}


class Crash(BaseException):
    pass


def model(values, crashes):
    async def answer(request):
        if output := request.profile.output:
            if "recommendation" in output.json_schema["properties"]:
                return '{"recommendation": "refer"}'
            return await citing(values)("", output.json_schema)
        if crashes and any(turn.calls for turn in request.turns):
            raise Crash
        return "Read under the release."

    return ScriptedModel(answer)


def fill(database):
    for team, (sample, values, correction) in TEAMS.items():
        packet = BUNDLED / team / "samples" / sample
        router = Router.load(team, model=model(values, False), database=database)
        router.analyze(packet, case=f"{team}-finished")
        router.cases.correct(f"{team}-finished", correction, by="Reviewer", reason="Reissued.")
        router.cases.sign_off(f"{team}-finished", "approved", by="Reviewer")
        router.analyze(packet, case=f"{team}-waiting")
        with suppress(Crash):
            crashing = Router.load(team, model=model(values, True), database=database)
            crashing.analyze(packet, case=f"{team}-interrupted")
    return {c.key: router.cases.get(c.id).model_dump(mode="json") for c in router.cases.list()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        results = json.dumps(fill(Path(folder, "made.db")))
        with closing(sqlite3.connect(Path(folder, "made.db"))) as connection:
            dump = "\n".join(connection.iterdump())
    for name, text in (("database.sql.gz", dump), ("results.json.gz", results)):
        Path(__file__).with_name(name).write_bytes(gzip.compress(text.encode(), mtime=0))

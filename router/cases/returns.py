"""Keeps with a case what its team's Python functions returned, so that reading it needs no code."""

import asyncio
from contextlib import suppress

from analysts.findings.python_functions import LOADED
from analysts.journal import Journal
from analysts.tools.team_code import TeamCode
from personas.formulas import FormulaError
from personas.loader import find_team
from router.cases.assessment import assessment_of
from router.cases.records import Returns, Rules
from threads.errors import ConflictError, InputError


async def keep_returns(journal: Journal) -> None:
    for rules in (each for each in journal.all(Rules) if each.declarations.functions):
        assessment = await asyncio.to_thread(assessment_of, rules, journal)
        present = (
            Returns(key=each.version, source=code.source, returned=each.returned or {})
            for each in assessment.declarations.functions.values()
            if (code := LOADED.get(each.version))
        )
        if changed := [each for each in present if _is_news(each, journal)]:
            journal.stage(*changed)


def _is_news(returns: Returns, journal: Journal) -> bool:
    kept = journal.get(Returns, returns.key)
    return not kept or kept.returned != returns.returned


def require_functions(journal: Journal) -> None:
    """New values must be judged by the very code that judged the case, so have it at hand."""
    for rules in journal.all(Rules):
        for name, signature in rules.declarations.functions.items():
            if signature.version not in LOADED and (
                kept := journal.get(Returns, signature.version)
            ):
                with suppress(InputError, FormulaError):
                    TeamCode(find_team(kept.source)).signature(name)
            if signature.version not in LOADED:
                raise ConflictError(
                    f"This case was judged by {name} in the tools.py of {rules.key}, which has "
                    "changed or is gone. Put it back, or run `routedesk recheck` on the case first."
                )

"""What kept a case from finishing, told once and in a reviewer's words."""

import re
from dataclasses import dataclass

from router.export import CaseFile

# The engine's messages are for whoever runs it. The first pattern that fits one picks ours.
_CAUSES = (
    (r"--max-|ran out of time", "The case reached its limit of time or spending"),
    (r"context window|too long", "The documents are too long for the model"),
    (r"content filter", "The model refused to answer"),
    (r"rate.?limit|\b429\b|overloaded", "The model is too busy to answer"),
    (r"API_KEY|\b40[13]\b|credit|quota", "The model’s provider does not accept this server"),
    (r"cut off|malformed|was empty|not JSON|required format", "The model’s answer was not usable"),
    (r"connect|timed out|not answer|no answer|\b5\d\d\b", "The model did not answer"),
)
_OTHERWISE = "The team could not finish its work"


@dataclass(frozen=True)
class Setback:
    message: str
    """Empty if the team did all its work."""
    details: list[str]
    """The engine's own messages, each once."""
    unread: list[str]
    """What is wrong with the documents."""


def setback_of(file: CaseFile) -> Setback:
    problems = file.result.problems
    of_work = dict.fromkeys(problem for report in file.reports for problem in report.problems)
    details = [each for each in of_work if any(problem.endswith(each) for problem in problems)]
    causes = (says for sign, says in _CAUSES if re.search(sign, " ".join(details), re.IGNORECASE))
    return Setback(
        message=next(causes, _OTHERWISE) if details else "",
        details=details,
        unread=[problem for problem in problems if not problem.endswith(tuple(details))],
    )

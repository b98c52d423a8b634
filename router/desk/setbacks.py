"""What kept a case from finishing, told once and in a reviewer's words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from router.export import CaseFile

# The engine's messages are for whoever runs it. The first pattern that fits one picks ours.
_CAUSES = (
    (r"--max-", "The case reached its limit of time or spending"),
    (r"context window|too many for|this large", "The documents are too long for the model"),
    (r"content filter", "The model refused to answer"),
    (r"API_KEY|denied access|no quota|sign in again", "The model’s provider refused this server"),
    (r"HTTP 429", "The model is too busy to answer"),
    (r"cannot be reached|stalled|connection|HTTP 5\d\d", "The model did not answer"),
    (r"cut off|malformed|empty|not JSON|required format", "The model’s answer was not usable"),
)


@dataclass(frozen=True)
class Setback:
    message: str
    """Empty if the team did all its work."""
    details: list[str]
    """The engine's own messages, each once."""
    others: list[str]
    """The case's other problems, such as unread pages, which are in plain words already."""


def setback_of(file: CaseFile) -> Setback:
    problems = file.result.problems
    of_work = dict.fromkeys(problem for report in file.reports for problem in report.problems)
    details = [each for each in of_work if any(problem.endswith(each) for problem in problems)]
    return Setback(
        message=cause(details) if details else "",
        details=details,
        others=[problem for problem in problems if not problem.endswith(tuple(details))],
    )


def cause(problems: Sequence[str]) -> str:
    fitting = (says for sign, says in _CAUSES if re.search(sign, " ".join(problems)))
    return next(fitting, "The team could not finish its work")

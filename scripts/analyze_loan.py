"""Underwrite a loan file: python scripts/analyze_loan.py [FILE_OR_FOLDER...]"""

import sys

from router import Router
from threads import RoutedeskError

try:
    router = Router.load("loans")
    print("Model:", *router.models, file=sys.stderr)
    result = router.analyze(sys.argv[1:] or router.team.sample())
except RoutedeskError as error:
    print(error, file=sys.stderr)
    sys.exit(2)

print(result.answer, end="\n\n")
print("People:", ", ".join(result.people) or "nobody is named")
for figure in result.figures:
    if figure.name in router.team.entry.figures:
        print(f"{figure.name}: {figure.display}", *figure.assumptions, sep="\n  ")
print(f"\nRecommendation: {result.recommendation}", *result.flags, *result.problems, sep="\n")
print(f"\n{result.status}: routedesk review {result.case_id}")
sys.exit(1 if result.problems else 0)

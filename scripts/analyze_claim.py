"""Adjust a claim, and show where each value stands: python scripts/analyze_claim.py [FILE...]"""

import sys

from router import Router
from threads import RoutedeskError

try:
    router = Router.load("claims")
    print("Model:", *router.models, file=sys.stderr)
    result = router.analyze(sys.argv[1:] or router.team.sample())
except RoutedeskError as error:
    print(error, file=sys.stderr)
    sys.exit(2)

print(result.answer, end="\n\n")
for record in result.records:
    print(f"{record.name} ({record.source})")
    for name, finding in record.values.items():
        print(f"  {name}: {finding.display} ({finding.status})")
print(f"\nRecommendation: {result.recommendation}", *result.grounds, *result.problems, sep="\n")
print(f"\n{result.status}: routedesk review {result.case_id}")
sys.exit(1 if result.problems else 0)

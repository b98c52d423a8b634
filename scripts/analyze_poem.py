"""Have Rhonda find a reader for a poem: python scripts/analyze_poem.py [FILE]"""

import sys

from router import Router
from threads import RoutedeskError

try:
    router = Router.load("poetry")
    print("Model:", *router.models, file=sys.stderr)
    result = router.analyze(sys.argv[1:] or router.team.sample("haiku"))
except RoutedeskError as error:
    print(error, file=sys.stderr)
    sys.exit(2)

for delegation in result.delegations:
    print(f"{delegation.analyst.title()}: {delegation.answer}\n")
print(f"Rhonda: {result.answer}\n")
print(result.status, *result.problems, sep="\n")
sys.exit(1 if result.problems else 0)

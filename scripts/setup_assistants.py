"""Create or update assistants: python scripts/setup_assistants.py [--dry-run] [TEAM...]"""

import argparse

from router import Router
from threads import RoutedeskError

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("teams", nargs="*", default=["poetry", "loans", "claims", "intake"])
parser.add_argument("--dry-run", action="store_true", help="show the plan, and change nothing")
arguments = parser.parse_args()

for team in arguments.teams:
    try:
        changes = Router.load(team).setup(dry_run=arguments.dry_run)
    except RoutedeskError as error:
        parser.exit(2, f"{error}\n")
    print(f"{team} (plan only)" if arguments.dry_run else team)
    for change in changes:
        print(f"  {change.action:9} {change.persona}", *change.changed)

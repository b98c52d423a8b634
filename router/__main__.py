"""`python -m router` is the `routedesk` command."""

from router.cli import main

main()

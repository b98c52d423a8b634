"""The commands about teams: `new`, `check` and `setup`."""

import shlex
from typing import Any

import click

from personas.scaffold import new_team
from personas.team import Persona
from router.cli import options, screen
from router.router import Router
from router.work.staff import check_team

_team_argument = click.argument("named", metavar="[TEAM]", required=False)
_team_option = click.option("--team", "-t", metavar="NAME|FOLDER", help="The same as TEAM.")


@click.command()
@click.argument("folder")
@click.option("--from", "like", metavar="NAME|FOLDER", help="Start as a copy of this team.")
def new(folder: str, like: str | None) -> None:
    """Start a team in FOLDER."""
    made = new_team(folder, like)
    for path in sorted(made.glob("*.*")):
        screen.say(screen.status("created"), f" {path}")
    place = shlex.quote(str(made) if made.is_absolute() else f"./{made}")
    screen.say(f"Edit the personas, then: routedesk analyze --team {place} --sample")


@click.command()
@_team_argument
@_team_option
def check(named: str | None, team: str | None) -> None:
    """Check TEAM, or the current folder, and show who delegates to whom. No model is used."""
    loaded = check_team(named or team or ".")
    _print_tree(loaded.entry.name, loaded.entry, "", set())
    count = len(list(loaded.entry.walk()))
    screen.say(
        screen.text(f"{loaded.name}: {count} persona{'s' * (count > 1)}, no faults", "green")
    )


@click.command()
@_team_argument
@_team_option
@click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")
@options.as_json
@options.model
@options.database
@options.assistants_url
def setup(named: str | None, team: str | None, dry_run: bool, as_json: bool, **given: Any) -> None:
    """Create or update the assistants of TEAM, or of the current folder."""
    changes = Router.load(named or team or ".", **given).setup(dry_run=dry_run)
    if as_json:
        screen.json(changes)
        return
    screen.table(
        ("Persona", "Plan" if dry_run else "Status", "Assistant", "Changed"),
        (
            (c.persona, screen.status(c.action), c.assistant_id or "", ", ".join(c.changed))
            for c in changes
        ),
    )
    if dry_run:
        screen.say("This was a dry run: nothing was changed.")


def _print_tree(name: str, member: Persona, indent: str, shown: set[Persona]) -> None:
    about = screen.text(f"  {member.description}", "dim")
    screen.say(indent, screen.text(name, "bold"), about)
    if member not in shown:
        shown.add(member)
        for each, analyst in member.analysts.items():
            _print_tree(each, analyst, indent + "  ", shown)

"""`routedesk users` and `routedesk purge`."""

import asyncio
import sys
from datetime import datetime

import click

from router.accounts import Accounts, Actor, AuditLog, purge
from router.accounts.audit import Format, LogFilter
from router.accounts.users import ROLES
from router.cli import options, screen
from threads.errors import InputError

_ROLE = click.Choice(ROLES, case_sensitive=False)
_DAY = click.DateTime(["%Y-%m-%d"])
_teams = click.option(
    "--team",
    "-t",
    "teams",
    metavar="NAME",
    multiple=True,
    help="A team whose cases they may see. Repeat it for more.",
)
_password_stdin = click.option(
    "--password-stdin", is_flag=True, help="Read the password from standard input."
)


@click.group()
def users() -> None:
    """The desk's accounts, their tokens for /api, and the audit log.

    Once there is an account, the server's key opens only /v1.
    """


@users.command("add")
@click.argument("name")
@click.option("--role", type=_ROLE, required=True)
@_teams
@_password_stdin
@options.database
def add_user(
    name: str, role: str, teams: tuple[str, ...], password_stdin: bool, database: str | None
) -> None:
    """Add a user, who sees every team unless --team is given.

    For OpenID Connect, NAME is the person's email address, and no password is needed.
    """
    accounts, password = Accounts(database), None
    if password_stdin or sys.stdin.isatty():
        password = _password(password_stdin, "Password (empty for none)")
    user = accounts.add(name, role, teams=_team_names(teams) or None, password=password)
    screen.say(f"Added {user.described}.")
    if not user.has_password:
        screen.note("They have no password. To give them one: routedesk users password NAME")
    if len(accounts.users()) == 1:
        screen.note("From now on the desk and /api ask for an account, and not for the key.")


@users.command("list")
@options.as_json
@options.database
def list_users(as_json: bool, database: str | None) -> None:
    """List the users."""
    found = Accounts(database).users()
    if as_json:
        screen.json(found)
    elif not found:
        screen.say("No users, so the key opens the desk. Add one with: routedesk users add")
    else:
        rows = (
            (u.name, u.role, ", ".join(u.teams or ["all"]), "yes" if u.has_password else "no")
            for u in found
        )
        screen.table(("Name", "Role", "Teams", "Password"), rows)


@users.command("change")
@click.argument("name")
@click.option("--role", type=_ROLE)
@_teams
@click.option("--all-teams", is_flag=True, help="Let them see every team.")
@options.database
def change_user(
    name: str, role: str | None, teams: tuple[str, ...], all_teams: bool, database: str | None
) -> None:
    """Change a user's role or teams."""
    if not (role or teams or all_teams) or (teams and all_teams):
        raise click.UsageError("Give --role, or one of --team and --all-teams.")
    accounts = Accounts(database)
    user = accounts.user(name)
    kept = None if all_teams or role == "admin" else user.teams
    user = accounts.change(name, role or user.role, teams=_team_names(teams) or kept)
    screen.say(f"Changed {user.described}.")


@users.command("password")
@click.argument("name")
@_password_stdin
@options.database
def set_password(name: str, password_stdin: bool, database: str | None) -> None:
    """Set a user's password, and end their sessions."""
    accounts = Accounts(database)
    user = accounts.user(name)
    if not (password_stdin or sys.stdin.isatty()):
        raise click.UsageError("There is no terminal to ask in. Give --password-stdin.")
    accounts.set_password(name, _password(password_stdin, "New password") or "")
    screen.say(f"Set the password of {user.name}.")


@users.command("remove")
@click.argument("name")
@options.database
def remove_user(name: str, database: str | None) -> None:
    """Remove a user, with their sessions and tokens."""
    accounts = Accounts(database)
    screen.say(f"Removed {accounts.remove(name).name}.")
    if not accounts.users():
        screen.note("There are no users now, so the server's key opens the desk and /api again.")


@users.command("token")
@click.argument("name")
@click.option("--label", default="", help="What it is for.")
@click.option("--days", type=int, help="How long it lasts. [default: until it is revoked]")
@options.database
def add_token(name: str, label: str, days: int | None, database: str | None) -> None:
    """Print a new token, with which a program acts as NAME."""
    token, secret = Accounts(database).add_token(name, label, days=days)
    click.echo(secret)
    screen.note(f"It is not shown again. To end it: routedesk users revoke {token.id}")


@users.command("tokens")
@click.argument("name", required=False)
@options.as_json
@options.database
def list_tokens(name: str | None, as_json: bool, database: str | None) -> None:
    """List the tokens of NAME, or everyone's."""
    found = Accounts(database).tokens(name)
    if as_json:
        screen.json(found)
    elif not found:
        screen.say("No tokens. Make one with: routedesk users token NAME")
    else:
        rows = ((t.id, t.user, t.label, _day(t.created_at), _day(t.expires_at)) for t in found)
        screen.table(("Token", "User", "Label", "Made", "Ends"), rows, whole=[0])


@users.command("revoke")
@click.argument("token")
@options.database
def revoke_token(token: str, database: str | None) -> None:
    """End a token, given its id or its secret."""
    revoked = Accounts(database).revoke(token.strip())
    screen.say(f"Revoked {revoked.id} of {revoked.user}.")


@users.command("log")
@click.option("--by", metavar="NAME")
@click.option("--case", metavar="ID")
@click.option("--since", type=_DAY, metavar="YYYY-MM-DD")
@click.option("--until", type=_DAY, metavar="YYYY-MM-DD")
@click.option("--no-views", is_flag=True, help="Leave out views of cases and documents.")
@click.option("--format", type=click.Choice(["csv", "jsonl"]), help="Export all that match.")
@options.database
def show_log(
    by: str | None,
    case: str | None,
    since: datetime | None,
    until: datetime | None,
    no_views: bool,
    format: Format | None,
    database: str | None,
) -> None:
    """Show the audit log's latest entries, or export it."""
    if not all(1971 < day.year < 3000 for day in (since, until) if day):
        raise click.UsageError("Give days between the years 1972 and 2999.")
    days = {"since": since and since.date(), "until": until and until.date()}
    wanted = LogFilter.model_validate({"by": by, "case": case, "no_views": no_views, **days})
    log = AuditLog(database)

    async def export(format: Format) -> None:
        await log.add_async(Actor.here().name, "exported the log", via="command")
        async for piece in log.export(wanted, format):
            click.echo(piece.encode(), nl=False)

    if format:
        asyncio.run(export(format))
    elif entries := log.read(wanted, limit=50):
        rows = (
            (screen.when(e.at), e.by, e.via, e.address, e.act, e.case_id, e.detail) for e in entries
        )
        screen.table(("When", "Who", "Via", "From", "Act", "Case", "Detail"), rows)
    else:
        screen.say("The log has no such entries.")


@click.command("purge")
@click.option(
    "--older-than",
    required=True,
    metavar="PERIOD",
    envvar="ROUTEDESK_RETENTION",
    help="Such as 90d, 25m (months) or 7y. [env: ROUTEDESK_RETENTION]",
)
@click.option("--team", "-t", metavar="NAME", help="Only this team's cases.")
@click.option("--undecided", is_flag=True, help="Also cases that still await a person.")
@click.option("--log", is_flag=True, help="Also the audit log's entries of that age.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and delete nothing.")
@options.as_json
@options.database
def purge_cases(
    older_than: str,
    team: str | None,
    undecided: bool,
    log: bool,
    dry_run: bool,
    as_json: bool,
    database: str | None,
) -> None:
    """Delete the finished cases that have not changed for a period, with all their content."""
    done = purge(
        older_than, database=database, team=team, undecided=undecided, log=log, dry_run=dry_run
    )
    if as_json:
        screen.json(done)
    else:
        for id in done.deleted:
            screen.say(id)
        count, verb = len(done.deleted), "Would delete" if dry_run else "Deleted"
        entries = f", and {done.log_entries:,} of the log's entries" * log
        screen.say(f"{verb} {count:,} case{'s' * (count != 1)} from before {done.before}{entries}.")
        if done.undecided:
            screen.note(f"Kept, as they await a person: {done.undecided:,}. See --undecided.")
        for problem in done.problems:
            screen.note(problem)
    sys.exit(1 if done.problems else 0)


def _password(from_stdin: bool, prompt: str) -> str | None:
    if not from_stdin:
        typed: str = click.prompt(
            prompt, "", hide_input=True, confirmation_prompt=True, show_default=False, err=True
        )
        return typed or None
    try:
        return sys.stdin.buffer.readline(10_000).decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise InputError("The password on standard input is not UTF-8 text.") from None


def _team_names(given: tuple[str, ...]) -> list[str]:
    return [name for each in given for name in each.split(",")]


def _day(seconds: int | None) -> str:
    return screen.when(seconds)[:10] if seconds else "never"

"""`routedesk serve`."""

import os
import secrets

import click

from router.cli import options
from threads.errors import require_extra

_YEAR = 365 * 86_400


def _aliases(context: click.Context, option: click.Parameter, given: list[str]) -> dict[str, str]:
    pairs = [[side.strip() for side in text.split("=", 1)] for text in given]
    for text, pair in zip(given, pairs, strict=True):
        if len(pair) != 2 or not all(pair):
            raise click.BadParameter(f"write OLD=SPEC, such as gpt-4o=ollama:qwen3, not {text!r}.")
    return dict(pairs)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 takes any free port.",
)
@click.option(
    "--team",
    "-t",
    "teams",
    metavar="NAME|FOLDER",
    multiple=True,
    help="A team that the desk and /api offer. May be repeated. [default: the bundled teams]",
)
@options.settings
@options.mask
@options.model
@click.option(
    "--alias",
    "aliases",
    metavar="OLD=SPEC",
    multiple=True,
    callback=_aliases,
    help="Run the model SPEC for clients that name OLD. May be repeated.",
)
@options.database
@options.context_window
@click.option(
    "--run-expiry",
    type=click.IntRange(1, _YEAR),
    metavar="SECONDS",
    default=600,
    show_default=True,
    envvar="ROUTEDESK_RUN_EXPIRY",
    help="How long a run may take, waiting for tool outputs included.",
)
@options.prices
@click.option("--max-cost", type=float, help="Most US dollars for a case. [default: no limit]")
@click.option(
    "--webhook-url",
    metavar="URL",
    envvar="ROUTEDESK_WEBHOOK_URL",
    help="Tell this address of each change of a case's status, signed with the secret in "
    "ROUTEDESK_WEBHOOK_SECRET. [env: ROUTEDESK_WEBHOOK_URL]",
)
def serve(
    host: str,
    port: int,
    teams: tuple[str, ...],
    settings: dict[str, str],
    mask: bool,
    model: str | None,
    aliases: dict[str, str],
    database: str | None,
    context_window: int | None,
    run_expiry: int,
    prices: str | None,
    max_cost: float | None,
    webhook_url: str | None,
) -> None:
    """Serve the Assistants API under /v1, cases under /api, and the review desk at /.

    All demand the key in ROUTEDESK_API_KEY. Without one, a key is made and printed.
    Once `routedesk users` has added an account, the desk asks for an account instead, and /api
    for a token.
    --model replaces any name that a client sends and no alias covers.
    With --model none, the desk offers the teams that code alone can run.
    --team, --set, --mask, --prices and --max-cost apply to the cases of the desk and of /api.
    """
    require_extra("server", "The server", "starlette", "uvicorn", "python_multipart", "authlib")
    from analysts.budget import Budget
    from analysts.casework import is_no_model
    from router.accounts import Accounts
    from router.api import CasesApi
    from router.desk import Desk
    from router.server.app import create_app
    from router.server.listening import listen
    from router.webhooks import Webhook
    from threads.providers.models import Models
    from threads.store.database import Database

    chosen_key = os.environ.get("ROUTEDESK_API_KEY", "").strip()
    key = chosen_key or f"rd-{secrets.token_urlsafe(32)}"
    models, opened = Models(model, context_window), Database(database)
    budget = Budget(cost=max_cost)
    desk = Desk(
        opened, models, key, teams, settings=settings, mask=mask, budget=budget, prices=prices
    )
    secret = os.environ.get("ROUTEDESK_WEBHOOK_SECRET", "")
    webhook = Webhook(webhook_url, secret, opened) if webhook_url else None
    cases = CasesApi(opened, key, desk, webhook)
    has_accounts = bool(Accounts(opened).users())
    app = create_app(
        opened, models, key, aliases=aliases, run_seconds=run_expiry, desk=desk, cases=cases
    )

    def announce(url: str) -> None:
        if is_no_model(models.default):
            click.echo("Model: none (code alone works at the desk, and runs under /v1 fail)")
        else:
            click.echo(f"Model: {models.get().name}")
        if not chosen_key:
            click.echo(f"Key: {key} (set ROUTEDESK_API_KEY to keep one)")
        if has_accounts:
            click.echo(f"Review desk: {url}/ (sign in with an account; the key opens only /v1)")
        else:
            click.echo(f"Review desk: {url}{desk.invitation()} (the link works for an hour)")
        click.echo(f"Cases API: {url}/api (described at /api/openapi.json)")
        if webhook:
            click.echo(f"Webhook: to {webhook.host}")
        click.echo(f"Assistants API: {url}/v1")

    listen(app, host, port, announce)


@click.command()
@click.option("--retry", is_flag=True, help="Make them all due now, also those that were given up.")
@click.option(
    "--stop", is_flag=True, help="Drop them, and queue no more until one is served again."
)
@options.database
@options.as_json
def webhooks(retry: bool, stop: bool, database: str | None, as_json: bool) -> None:
    """List the changes of status that the webhook has yet to deliver, the oldest 100.

    `routedesk serve --webhook-url URL` sends them.
    """
    from pydantic_core import to_json

    from router.webhooks import Outbox

    if retry and stop:
        raise click.UsageError("Choose --retry or --stop.")
    outbox = Outbox(database)
    if retry:
        outbox.retry()
    if stop:
        outbox.stop()
    waiting = outbox.list()
    if as_json:
        click.echo(to_json(waiting, indent=2))
        return
    for each in waiting:
        change, state = each.notice.data, "given up" if each.due_at is None else "waiting"
        failure = f", after {each.attempts} failed ({each.error})" if each.attempts else ""
        at = each.notice.timestamp.astimezone()
        click.echo(f"{at:%Y-%m-%d %H:%M}  {change.case_id}  {change.status:<12}  {state}{failure}")
    if not waiting:
        click.echo("Nothing waits to be delivered.")

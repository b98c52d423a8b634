"""Options that several commands share."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar, get_args

import click

from analysts.budget import Budget
from router.cases.audit import Actor
from router.results import Status

F = TypeVar("F", bound=Callable[..., Any])
STATUS = click.Choice(get_args(Status), case_sensitive=False)
team = click.option(
    "--team", "-t", required=True, metavar="NAME|FOLDER", help="A bundled team, or a folder."
)
model = click.option(
    "--model",
    "-m",
    metavar="SPEC",
    help="KIND:NAME, where KIND is openai, anthropic, google, bedrock, azure, chat or ollama; "
    "local or local:SOURCE; or none, to have code alone read a team's records. "
    "[env: ROUTEDESK_MODEL]",
)
database = click.option(
    "--database",
    metavar="PATH|URL",
    help="A SQLite path or a PostgreSQL URL. [env: ROUTEDESK_DATABASE]",
)
context_window = click.option(
    "--context-window",
    type=int,
    metavar="TOKENS",
    help="How much the model can read at once. [env: ROUTEDESK_CONTEXT_WINDOW]",
)
assistants_url = click.option(
    "--assistants-url",
    metavar="URL",
    help="Keep threads on this Assistants server. [env: ROUTEDESK_ASSISTANTS_URL]",
)


by = click.option(
    "--by",
    metavar="NAME",
    default=lambda: Actor.here().name,
    help="Who does this. [default: your login name]",
)
question = click.option(
    "--question", metavar="KEY", help="Answer this waiting question or call, and no other."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _settings(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in each for each in given):
        raise click.BadParameter("Write KEY=VALUE.")
    return {key.strip(): value for key, _, value in (each.partition("=") for each in given)}


settings = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_settings,
    help="A setting for the team's tools. Repeat it for more.",
)
mask = click.option(
    "--mask", is_flag=True, help="Hide SSNs, card and account numbers from the model."
)

prices = click.option(
    "--prices",
    metavar="FILE",
    help="A CSV of model, input, output, per million tokens. [env: ROUTEDESK_PRICES]",
)

_LIMITS = {
    "model_calls": ("--max-calls", int, "model calls, retries included"),
    "tokens": ("--max-tokens", int, "tokens"),
    "seconds": ("--max-seconds", float, "seconds"),
    "depth": ("--max-depth", int, "nested delegations"),
    "cost": ("--max-cost", float, "US dollars"),
}


def running(command: F) -> F:
    """The options of every command that calls models. Pass them on through `router_arguments`."""
    limits = [
        click.option(
            flag,
            name,
            type=kind,
            help=f"Most {what} for a case. [default: {getattr(Budget, name) or 'no limit'}]",
        )
        for name, (flag, kind, what) in _LIMITS.items()
    ]
    shared = [model, database, context_window, assistants_url, settings, prices]
    for option in reversed([*shared, *limits]):
        command = option(command)
    return command


def router_arguments(given: dict[str, Any], budget: Budget | None = None) -> dict[str, Any]:
    """The `running` options as arguments of `Router.load`. Limits not given stay as in `budget`."""
    limits = {name: given[name] for name in _LIMITS if given[name] is not None}
    rest = {name: value for name, value in given.items() if name not in _LIMITS}
    return rest | {"budget": replace(budget or Budget(), **limits)}

"""The `routedesk` command. Each subcommand parses, calls the library, and renders."""

import atexit
import gc
import os
import sys
from importlib import import_module

import click

from router.cli.plain import printable
from threads.errors import InputError, RoutedeskError

INTERRUPTED = 130

# A command's module, and with it the library, is imported only when that command runs.
COMMANDS = {
    "analyze": ("analyze", "Have a team work on files or text."),
    "chat": ("analyze", "Ask follow-up questions about a case."),
    "resume": ("analyze", "Finish a case that was interrupted, fell short or waits for an answer."),
    "add": ("life", "Give a case a late document."),
    "cancel": ("life", "Stop a running case."),
    "cases": ("cases", "List cases, newest first."),
    "rename": ("cases", "Give a case a name."),
    "show": ("cases", "Print or export a case and its threads."),
    "review": ("review", "Approve, reject or correct a case."),
    "conditions": ("life", "List what a case has still to clear, and what to ask for."),
    "reasons": ("life", "List the reasons for declining a case."),
    "waive": ("life", "Say that a check need not pass for a case."),
    "reopen": ("life", "Set a case's sign-off aside."),
    "recheck": ("life", "Apply the team's present figures and checks, with no model."),
    "delete": ("cases", "Remove a case and all its content."),
    "read": ("read", "Show a file as analysts will see it."),
    "new": ("teams", "Start a team in a new folder."),
    "check": ("teams", "Check a team's personas."),
    "setup": ("teams", "Create or update a team's assistants."),
    "doctor": ("doctor", "Try a model, and say what works and what to set."),
    "eval": ("evaluate", "Score a team on a labelled file."),
    "batch": ("batch", "Run many cases."),
    "worker": ("batch", "Work on batches that are queued in PostgreSQL."),
    "users": ("users", "Keep the desk's accounts and tokens, and read the audit log."),
    "purge": ("users", "Delete the cases that are older than a retention period."),
    "serve": ("serve", "Serve the Assistants API, the cases API and the review desk."),
    "webhooks": ("serve", "List what the webhook has yet to deliver."),
}
_ACTING_ON_CASES = ("analyze", "cases", "life", "review")
"""The modules whose commands go into the audit log. Servers and batches are nobody's acts."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"router.cli.{COMMANDS[cmd_name][0]}")
        commands = (value for value in vars(module).values() if isinstance(value, click.Command))
        return next(command for command in commands if command.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except RoutedeskError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            ctx.exit(2 if isinstance(error, InputError) else 1)
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Run the same command again to go on.", err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="routedesk", prog_name="routedesk")
@click.pass_context
def cli(ctx: click.Context) -> None:
    """A router reads a document, delegates to analysts and sums up.

    Try: routedesk analyze --team poetry --sample
    """
    if COMMANDS[ctx.invoked_subcommand or ""][0] in _ACTING_ON_CASES:
        from router.cases.audit import Actor

        ctx.with_resource(Actor.here().acting())


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Most objects here are imported ones, which live as long as the command. Collect less often.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        cli(prog_name="routedesk")
    except SystemExit as exit:
        if exit.code == INTERRUPTED:
            # Python would wait for any thread that is still in a tool or a download.
            sys.stdout.flush()
            os._exit(INTERRUPTED)
        raise

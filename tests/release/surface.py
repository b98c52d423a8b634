"""Lists the public surface of the routedesk on the path, one fact a line.

To pin a release, run this file with PYTHONPATH at a checkout of it, and keep what it prints.
"""

import dataclasses
import inspect
import re
import tempfile
from importlib import import_module
from pathlib import Path
from types import UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

import click
from pydantic import BaseModel
from starlette.routing import Router as RouteTable

PACKAGES = [
    *("router", "router.batch", "router.evaluation", "router.examples", "router.export"),
    *("analysts", "analysts.documents", "analysts.findings", "personas"),
    *("threads", "threads.testing", "threads.remote", "threads.providers.embedded"),
]
HANDED_OUT = {"Job", "Router"}
"""Programs are given these, and never construct one."""
JOB = {"ask", "ask_for_call", "delegate", "documents", "emit", "flags", "give_output", "member"}
JOB |= {"output", "reports", "state", "task", "use"}
"""What the docs and the bundled teams use of a `Job`."""
NEEDS = " needs "
"""In a fact about what a caller must give. Unlike the rest, these may go and must not come."""


def facts():
    return sorted({*exported(), *commands(), *routes(), *keys()})


def exported():
    for package in map(import_module, PACKAGES):
        for name in package.__all__:
            value, where = getattr(package, name), f"{package.__name__}.{name}"
            yield where
            if inspect.isclass(value):
                yield from _members(where, value)
            elif inspect.isfunction(value):
                yield from _signature(where, value)


def _members(where, kind):
    if issubclass(kind, Exception):
        yield from (f"{where} is a {base.__name__}" for base in kind.__mro__[1:])
        return
    names = {name for name in dir(kind) if not hasattr(BaseModel, name)} - {"but"}
    if issubclass(kind, BaseModel):
        names |= set(kind.model_fields)
    elif kind.__name__ not in HANDED_OUT:
        yield from _signature(where, kind)
    if dataclasses.is_dataclass(kind):
        names |= {field.name for field in dataclasses.fields(kind)}
    for name in names & JOB if kind.__name__ == "Job" else names:
        if not name.startswith("_"):
            yield f"{where}.{name}"
            if inspect.isroutine(member := getattr(kind, name, None)):
                yield from _signature(f"{where}.{name}", member)


def _signature(where, function):
    yield f"{where} is {'async' if inspect.iscoroutinefunction(function) else 'not async'}"
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, p in enumerate(parameters):
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            yield f"{where} takes any {p.kind.description} arguments"
            continue
        if p.kind != p.KEYWORD_ONLY:
            yield f"{where} takes {p.name} at {position}"
        if p.kind != p.POSITIONAL_ONLY:
            yield f"{where} takes {p.name} by name"
        if p.default is p.empty:
            yield f"{where}{NEEDS}{p.name}"
        elif isinstance(p.default, str | int | float | None):
            yield f"{where} has {p.name}={p.default!r}"


def commands():
    cli = import_module("router.cli").cli
    context = click.Context(cli)
    for name in cli.list_commands(context):
        yield (where := f"routedesk {name}")
        parameters = cli.get_command(context, name).params
        for position, argument in enumerate(p for p in parameters if isinstance(p, click.Argument)):
            yield f"{where} takes {'several' if argument.nargs < 0 else 'one'} at {position}"
            yield from [f"{where}{NEEDS}argument {position}"] * argument.required
        for option in (p for p in parameters if isinstance(p, click.Option)):
            for flag in (*option.opts, *option.secondary_opts):
                yield f"{where} {flag}{'' if option.is_flag else ' VALUE'}"
                yield from (f"{where} {flag} {c}" for c in getattr(option.type, "choices", ()))
                yield from [f"{where} {flag} may repeat"] * option.multiple
            yield from [f"{where}{NEEDS}{option.opts[0]}"] * option.required


def routes():
    """Whatever the server and the desk hand to Starlette, wherever they declare it."""
    models = import_module("threads.providers.models").Models("local")
    with tempfile.TemporaryDirectory() as folder:
        database = import_module("threads.store.database").Database(Path(folder, "a.db"))
        apps = [
            import_module("router.server.app").create_app(database, models, "key"),
            import_module(_desk()).Desk(database, models, "key"),
        ]
    tables = (each for app in apps for each in vars(app).values() if isinstance(each, RouteTable))
    for route in (route for table in tables for route in table.routes):
        path = re.sub(r"{.*?}", "{}", route.path)
        yield from (f"{method} {path}" for method in route.methods - {"HEAD"})


def _desk():
    root = Path(import_module("router").__file__).parents[1]
    (folder,) = (path.parent for path in root.glob("router/**/desk/__init__.py"))
    return ".".join(folder.relative_to(root).parts)


def _persona_keys():
    folder = Path(import_module("personas").__file__).parent
    return import_module(f"personas.{'keys' if (folder / 'keys.py').exists() else 'persona'}").Keys


def keys():
    yield from _keys("persona", _persona_keys(), ())
    yield from _keys("result", import_module("router").Result, ())


def _keys(where, kind, within):
    """Each key at any depth, and each value where there is a fixed choice of them."""
    if get_origin(kind) is Literal:
        yield from (f"{where} may be {value!r}" for value in get_args(kind))
    elif get_origin(kind) in (Annotated, Union, UnionType, tuple, list, dict):
        yield from (fact for inner in get_args(kind) for fact in _keys(where, inner, within))
    elif inspect.isclass(kind) and issubclass(kind, BaseModel) and kind not in within:
        kind.model_rebuild()
        declared = {name: field.annotation for name, field in kind.model_fields.items()}
        for name, inner in (dict.fromkeys(kind.model_computed_fields) | declared).items():
            yield f"{where}.{name}"
            yield from _keys(f"{where}.{name}", inner, (*within, kind))


if __name__ == "__main__":
    print(*facts(), sep="\n")

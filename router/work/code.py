"""The Python behind a team's names: built-in tools, its `tools.py`, and what the caller passed."""

import inspect
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from analysts.output import Shape
from analysts.tools.catalog import BUILT_IN, built_in
from analysts.tools.declaration import Function, Tool, tool
from analysts.tools.team_code import TeamCode
from personas.loader import Known, load_team
from personas.team import Persona, Team
from router.examples import Classifier
from router.work.flows import FLOWS
from router.work.flows.finish import finished, guarded
from router.work.flows.route import analyse, route
from router.work.job import Flow


def load_with_code(source: str | Path, tools: Iterable[Tool | Function] = ()) -> Team:
    given = {each.spec.name if isinstance(each, Tool) else each.__name__: each for each in tools}

    def known(folder: Path) -> Known:
        own = TeamCode(folder)
        code = own.names | given
        return Known(
            tools=[*(name for name, value in code.items() if _is_tool(value)), *BUILT_IN],
            flows=[*FLOWS, *(name for name in code if inspect.iscoroutinefunction(code[name]))],
            outputs=[name for name, value in code.items() if _as_model(value)],
            code=code,
            signature=own.signature,
        )

    return load_team(source, known)


def tools_of(persona: Persona) -> tuple[Tool, ...]:
    return tuple(_tool(name, persona.team.code.get(name)) for name in dict.fromkeys(persona.tools))


def flow_of(persona: Persona, classifier: Classifier | None) -> Flow:
    if classifier:
        return finished(partial(route, classifier=classifier))
    if persona.flow in FLOWS:
        return finished(FLOWS[persona.flow] if persona.analysts else analyse)
    own = persona.team.code[persona.flow]
    assert inspect.iscoroutinefunction(own)
    return finished(guarded(own))


def output_of(persona: Persona) -> Shape | None:
    model = _as_model(persona.team.code.get(persona.output or ""))
    return Shape.of(model) if model else None


def _tool(name: str, value: object) -> Tool:
    if isinstance(value, Tool):
        return value
    return tool(name=name)(value) if callable(value) and _is_tool(value) else built_in(name)


def _is_tool(value: object) -> bool:
    return isinstance(value, Tool) or (callable(value) and not isinstance(value, type))


def _as_model(value: object) -> type[BaseModel] | None:
    return value if isinstance(value, type) and issubclass(value, BaseModel) else None

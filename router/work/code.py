"""The Python behind a team's names: built-in tools, its `tools.py`, and what the caller passed."""

import inspect
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from pydantic import BaseModel

from analysts.output import Shape
from analysts.tools.catalog import BUILT_IN, built_in
from analysts.tools.declaration import Function, Tool, tool
from personas.errors import PersonaError, fault
from personas.loader import Known
from personas.team import Member
from router.work.flows import FLOWS
from router.work.flows.analyse import analyse
from router.work.flows.finish import finished, guarded
from router.work.job import Flow
from threads.records import new_id


class Kit:
    def __init__(self, given: Iterable[Tool | Function] = ()) -> None:
        self._given = {t.spec.name if isinstance(t, Tool) else t.__name__: t for t in given}
        self._names: dict[Path, dict[str, object]] = {}

    def known(self, folder: Path) -> Known:
        names = self._names[folder] = _public_names(folder / "tools.py") | self._given
        return Known(
            tools=[*(name for name, value in names.items() if _is_tool(value)), *BUILT_IN],
            flows=[
                *FLOWS,
                *(n for n, value in names.items() if inspect.iscoroutinefunction(value)),
            ],
            outputs=[name for name, value in names.items() if _as_model(value)],
        )

    def tools(self, member: Member) -> tuple[Tool, ...]:
        return tuple(self._tool(member, name) for name in dict.fromkeys(member.persona.tools))

    def flow(self, member: Member) -> Flow:
        name = member.persona.flow
        if name in FLOWS:
            return finished(FLOWS[name] if member.analysts else analyse)
        custom = self._names[member.team.folder][name]
        assert inspect.iscoroutinefunction(custom)
        return finished(guarded(custom))

    def output(self, member: Member) -> Shape | None:
        model = _as_model(self._names[member.team.folder].get(member.persona.output or ""))
        return Shape.of(model) if model else None

    def _tool(self, member: Member, name: str) -> Tool:
        value = self._names[member.team.folder].get(name)
        if isinstance(value, Tool):
            return value
        return tool(name=name)(value) if callable(value) and _is_tool(value) else built_in(name)


def _is_tool(value: object) -> bool:
    return isinstance(value, Tool) or (callable(value) and not isinstance(value, type))


def _as_model(value: object) -> type[BaseModel] | None:
    return value if isinstance(value, type) and issubclass(value, BaseModel) else None


def _public_names(path: Path) -> dict[str, object]:
    if not path.is_file():
        return {}
    module = ModuleType(new_id("routedesk_tools", str(path)))
    module.__file__ = str(path)
    # As a package, so that `from . import more` finds the files beside it.
    module.__path__, module.__package__ = [str(path.parent)], module.__name__
    sys.modules[module.__name__] = module
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        line = (lines[-1] if lines else getattr(error, "lineno", None)) or 1
        raise PersonaError(fault(path, line, f"{type(error).__name__}: {error}")) from None
    return {
        value.spec.name if isinstance(value, Tool) else name: value
        for name, value in vars(module).items()
        if not name.startswith("_")
    }

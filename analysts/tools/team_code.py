"""A team's `tools.py`, run as a module."""

import inspect
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from analysts.findings.python_functions import declare
from analysts.tools.declaration import Tool
from personas.errors import PersonaError, fault
from personas.signatures import Signature
from personas.team import BUNDLED
from personas.versions import CODE
from threads.records import digest, new_id


class TeamCode:
    def __init__(self, folder: Path) -> None:
        self._folder, path = folder, folder / CODE
        self._package = new_id("routedesk_tools", str(path))
        self.names: dict[str, object] = {}
        """All that it defines or imports, but for names that start with `_`."""
        if path.is_file():
            self.names = {
                value.spec.name if isinstance(value, Tool) else name: value
                for name, value in vars(self._run(path)).items()
                if not name.startswith("_")
            }

    def signature(self, name: str) -> Signature | None:
        """Makes a function ready for formulas. Raises `FormulaError` if its types do not do."""
        function = self.names.get(name)
        if not (callable(function) and inspect.isfunction(plain := inspect.unwrap(function))):
            return None
        files = {str(sys.modules[each].__file__) for each in self._modules()}
        texts = sorted(map(_text, files | {plain.__code__.co_filename}))
        source = self._folder.name if self._folder.parent == BUNDLED else str(self._folder)
        return declare(function, digest(name, texts), source)

    def _modules(self) -> list[str]:
        """Itself, and the files beside it that it has imported."""
        return [name for name in list(sys.modules) if name.partition(".")[0] == self._package]

    def _run(self, path: Path) -> ModuleType:
        if self._package in sys.modules:  # The files beside it may have changed too.
            for name in self._modules():
                sys.modules.pop(name, None)
        module = ModuleType(self._package)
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
        return module


def _text(file: str) -> str:
    """The same whatever its line endings."""
    with suppress(OSError):
        return Path(file).read_text(encoding="utf-8-sig", errors="replace")
    return ""

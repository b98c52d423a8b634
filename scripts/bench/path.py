"""Counts the files whose functions one poem runs, from `Router.analyze` to the provider and back.

The team is loaded and its assistants are made beforehand, and the model is a scripted one.
"""

import sys
import tempfile
import threading
from collections import defaultdict
from pathlib import Path
from types import FrameType

import router
from router import Router
from threads.records import ToolCall
from threads.testing import Request, ScriptedModel, call

ROOT = f"{Path(router.__file__).parents[1]}/"
POEM = "An old silent pond\nA frog jumps into the pond\nSplash! Silence again"


class Trail:
    """A profiler hook that keeps the functions that ran, by file, and the deepest stack of them."""

    def __init__(self) -> None:
        self.functions: dict[str, set[str]] = defaultdict(set)
        self.deepest = 0

    def __call__(self, frame: FrameType, event: str, _: object) -> None:
        if event == "call" and (file := _file_of(frame)):
            self.functions[file].add(frame.f_code.co_qualname)
            depth, above = 1, frame.f_back
            while above:
                depth, above = depth + bool(_file_of(above)), above.f_back
            self.deepest = max(self.deepest, depth)


def _file_of(frame: FrameType) -> str | None:
    """The scripted model stands in for the provider, and so is not counted."""
    file = frame.f_code.co_filename.removeprefix(ROOT)
    is_ours = file.startswith(("router/", "analysts/", "personas/", "threads/"))
    return file if is_ours and file != "threads/testing.py" else None


def _reply(request: Request) -> str | ToolCall:
    if request.options.tool_choice == "required":
        return call("run_analyst_ann", reason="It is a haiku.", task="Read it.")
    return "A quiet poem."


def main() -> None:
    trail = Trail()
    threading.setprofile(trail)
    with tempfile.TemporaryDirectory() as folder:
        team = Router.load("poetry", model=ScriptedModel(_reply), database=f"{folder}/cases.db")
        team.analyze(text=f"{POEM}.")
        trail.functions.clear()
        trail.deepest = 0
        sys.setprofile(trail)
        result = team.analyze(text=POEM)
        sys.setprofile(None)
    for file, functions in trail.functions.items():
        print(f"{file}: {', '.join(sorted(functions))}" if "-v" in sys.argv else file)
    print(f"{result.status}: {len(trail.functions)} files, at most {trail.deepest} frames deep")


if __name__ == "__main__":
    main()

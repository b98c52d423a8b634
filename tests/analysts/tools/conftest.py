import dataclasses
import json

import pytest

from analysts.tools.catalog import built_in
from analysts.tools.context import ToolContext


class MemoryState(dict):
    def names(self):
        return list(self)

    async def set(self, name, value):
        self[name] = json.loads(json.dumps(value))


@pytest.fixture
def context(tmp_path):
    async def ask_user(question):
        return f"You asked: {question}"

    return ToolContext("case_1", "ann", (), (), {}, MemoryState(), tmp_path / "data", ask_user)


@pytest.fixture
def call(context):
    """Calls a built-in tool as a model would. `given` replaces parts of the context."""

    async def call(name, given=None, **arguments):
        changed = dataclasses.replace(context, **(given or {}))
        return await built_in(name).run(changed, json.dumps(arguments))

    return call

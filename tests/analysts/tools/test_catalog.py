import subprocess
import sys

import pytest

from analysts.tools.catalog import BUILT_IN, built_in
from analysts.tools.context import ToolError
from threads.errors import InputError


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_built_in_tool_describes_itself_and_hides_the_context(name):
    spec = built_in(name).spec
    assert spec.name == name
    assert spec.description
    assert "context" not in spec.parameters["properties"]


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match="web_search"):
        built_in("google")


def test_asking_for_one_tool_imports_no_other():
    code = (
        "import sys; from analysts.tools.catalog import built_in; built_in('ask_user');"
        "assert not {'analysts.tools.sql', 'pydantic_monty', 'mcp'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_ask_user_returns_the_answer_and_refuses_an_empty_question(call):
    assert await call("ask_user", question="Which year?") == "You asked: Which year?"
    with pytest.raises(ToolError, match="empty"):
        await call("ask_user", question=" ")


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("wikipedia", "wikipedia_language", "en/wiki"),
        ("file_search", "search", "fuzzy"),
        ("run_query", "query_seconds", "nan"),
        ("run_query", "decimal", "dot"),
    ],
)
def test_a_bad_setting_is_named_by_the_check(name, setting, value):
    with pytest.raises(InputError, match=setting):
        built_in(name).check({setting: value})

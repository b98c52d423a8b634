"""The built-in tools by name. A tool's module is imported only when a persona asks for it."""

from importlib import import_module

from analysts.tools.declaration import Tool, tool
from threads.errors import InputError

_MODULES = {
    "ask_user": "asking",
    "calculator": "calculator",
    "file_search": "searching",
    "generate_image": "images",
    "web_search": "brave",
    "wikipedia": "wikipedia",
    "write_report": "reports",
    **dict.fromkeys(("python", "real_python"), "sandbox"),
    **dict.fromkeys(("store_plan", "list_plans", "delete_plan"), "plans"),
    **dict.fromkeys(("list_tables", "table_schema", "check_query"), "sql"),
    **dict.fromkeys(("run_query", "chart_query"), "sql"),
}
BUILT_IN = tuple(_MODULES)


def built_in(name: str) -> Tool:
    if name not in _MODULES:
        raise InputError(f"No built-in tool is called {name!r}. Use one of: {', '.join(BUILT_IN)}.")
    found = getattr(import_module(f"analysts.tools.{_MODULES[name]}"), name)
    if _MODULES[name] == "sandbox":
        found = found()
    return found if isinstance(found, Tool) else tool(found)

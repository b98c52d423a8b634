"""The same team on each library. A module has one function, `open_team(setup, store)`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stack:
    library: str
    module: str
    store: bool = False


OURS, PLAIN = "routedesk", "openai"
STACKS = {
    OURS: Stack("routedesk", "on_routedesk", store=True),
    PLAIN: Stack("openai", "on_openai"),
    "openai-agents": Stack("openai-agents", "on_openai_agents"),
    "openai-agents+sqlite": Stack("openai-agents", "on_openai_agents", store=True),
    "langgraph": Stack("langgraph", "on_langgraph"),
    "langgraph+sqlite": Stack("langgraph", "on_langgraph", store=True),
    "pydantic-ai": Stack("pydantic-ai-slim", "on_pydantic_ai"),
    "pydantic-ai+sqlite": Stack("pydantic-ai-slim", "on_pydantic_ai", store=True),
}
PEERS = [name for name in STACKS if name not in (OURS, PLAIN)]

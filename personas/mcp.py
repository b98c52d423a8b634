"""An MCP server, as a persona names it."""

from typing import Self

from pydantic import ConfigDict, Field, model_validator

from threads.records import Value


class McpServer(Value):
    """A program to start or an address to call. `${VAR}` is left as written until connection."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)
    url: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    tools: tuple[str, ...] | None = None
    """The server's tools that the persona may use; by default, all."""
    needs_approval: bool = False
    timeout: float = Field(default=60, gt=0)
    """Seconds allowed for connecting, and for each call."""

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        if self.url and (self.args or self.env):
            raise ValueError("`args` and `env` go with `command`, not with `url`")
        if self.command and self.headers:
            raise ValueError("`headers` go with `url`, not with `command`")
        if self.url and not self.url.lower().startswith(("http://", "https://", "${")):
            raise ValueError("`url` must start with http:// or https://")
        return self

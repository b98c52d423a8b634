"""What clients send to start a run or to answer its calls."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from router.server.bodies import (
    Instructions,
    Messages,
    Name,
    NewThread,
    Resourced,
    Settings,
    tagged,
)
from router.server.parsing import Body, Id, Piece
from router.server.refusals import RequestError
from threads.records import Assistant, HostedKind, Profile, Run, RunOptions, new_id, now

MAX_OUTPUT_BYTES = 512 * 1024


class Truncation(Piece):
    type: Literal["auto", "last_messages"] = "auto"
    last_messages: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.type == "last_messages" and not self.last_messages:
            raise ValueError("the type 'last_messages' needs a number in 'last_messages'")
        return self


class Named(Piece):
    name: Name


class ToolChoice(Piece):
    type: Literal["auto", "none", "required", "function"] | HostedKind = "auto"
    function: Named | None = None

    def options(self, profile: Profile) -> RunOptions:
        if self.type in ("auto", "none"):
            return RunOptions(tool_choice=self.type)
        names = [tool.name for tool in profile.tools] + [tool.kind for tool in profile.hosted]
        forced = self.function.name if self.function else self.type
        if self.type == "required" and names:
            return RunOptions(tool_choice="required")
        if forced not in names:
            message = f"Invalid 'tool_choice': the run has no tool that satisfies '{forced}'."
            raise RequestError(message, "tool_choice", "invalid_value")
        return RunOptions(tool_choice="required", forced_tool=forced)


class _Start(Settings):
    assistant_id: Id
    stream: bool = False
    max_prompt_tokens: int | None = Field(None, ge=256)
    max_completion_tokens: int | None = Field(None, ge=256)
    truncation_strategy: Truncation = Field(default_factory=Truncation)
    tool_choice: Annotated[ToolChoice, BeforeValidator(tagged)] = Field(default_factory=ToolChoice)
    parallel_tool_calls: bool = True

    def run(self, thread_id: str, assistant: Assistant, seconds: int) -> Run:
        profile, cut = self.profile(assistant.profile, clear=False), self.truncation_strategy
        options = self.tool_choice.options(profile).but(
            truncation="auto" if cut.type == "auto" else cut.last_messages,
            **self.given("parallel_tool_calls", "max_prompt_tokens", "max_completion_tokens"),
        )
        return Run(
            id=new_id("run"),
            created_at=(start := now()),
            expires_at=start + seconds,
            thread_id=thread_id,
            assistant_id=assistant.id,
            profile=profile,
            options=options,
            resources=assistant.resources,
            metadata=self.metadata or {},
        )


class NewRun(_Start):
    additional_instructions: Instructions | None = None
    additional_messages: Messages = Field(default_factory=list)

    def profile(self, base: Profile, *, clear: bool) -> Profile:
        profile = super().profile(base, clear=clear)
        both = filter(None, (profile.instructions, self.additional_instructions))
        return profile.but(instructions="\n\n".join(both))


class NewThreadAndRun(_Start, Resourced):
    thread: NewThread = Field(default_factory=NewThread)

    def run(self, thread_id: str, assistant: Assistant, seconds: int) -> Run:
        supplied = self.supplied(assistant) if self.tool_resources else assistant
        return super().run(thread_id, supplied, seconds)


class Output(Piece):
    tool_call_id: Id
    output: str = ""


class Submission(Body):
    tool_outputs: list[Output] = Field(max_length=1000)
    stream: bool = False

    def outputs(self) -> dict[str, str]:
        outputs = {each.tool_call_id: each.output for each in self.tool_outputs}
        if len(outputs) < len(self.tool_outputs):
            message = "Invalid 'tool_outputs': a call is answered twice."
        elif sum(len(output.encode()) for output in outputs.values()) >= MAX_OUTPUT_BYTES:
            message = "'tool_outputs' too large: the combined tool outputs must be less than 512kb."
        else:
            return outputs
        raise RequestError(message, "tool_outputs", "invalid_value")

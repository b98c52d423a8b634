"""Records as the Assistants API shows them."""

from collections.abc import Callable
from typing import Any, TypeVar

from threads.hosting.records import Attributes, Batch, Entry, File, Tally, VectorStore
from threads.hosting.stored import Page
from threads.records import (
    ACTIVE,
    Assistant,
    Attachment,
    Citation,
    HostedTool,
    Message,
    Part,
    Passage,
    Profile,
    Record,
    Resources,
    Run,
    Step,
    Text,
    Thread,
    ToolCall,
    ToolUse,
    Usage,
)

Json = dict[str, Any]
R = TypeVar("R", bound=Record)
_STEP_FAILURE = {"code": "server_error", "message": "The run failed during this step."}


def listing(page: Page[R], view: Callable[[R], Json]) -> Json:
    # The schema wants strings even where there is no record.
    ids = [record.id for record in page.records] or [""]
    data = [view(record) for record in page.records]
    ends = {"first_id": ids[0], "last_id": ids[-1]}
    return {"object": "list", "data": data, **ends, "has_more": page.has_more}


def head(kind: str, record: Record) -> Json:
    return {"id": record.id, "object": kind, "created_at": record.created_at}


def assistant(record: Assistant) -> Json:
    return {
        **head("assistant", record),
        "name": record.name,
        "description": record.description,
        "instructions": record.profile.instructions or None,
        **_profile(record.profile),
        "tool_resources": _resources(record.resources),
        "metadata": record.metadata,
    }


def thread(record: Thread) -> Json:
    resources = _resources(record.resources)
    return {**head("thread", record), "tool_resources": resources, "metadata": record.metadata}


def message(record: Message) -> Json:
    reason = record.incomplete_reason
    made = (Attachment(file_id=o.file_id, tools=("code_interpreter",)) for o in record.outputs)
    return {
        **head("thread.message", record),
        "thread_id": record.thread_id,
        "assistant_id": record.assistant_id,
        "run_id": record.run_id,
        "role": record.role,
        "status": record.status,
        "incomplete_details": reason and {"reason": reason},
        **_ends(record.status, record.created_at, "completed", "incomplete"),
        "content": [*(_part(part, record.citations) for part in record.content), *pictures(record)],
        "attachments": [
            {"file_id": attached.file_id, "tools": [{"type": kind} for kind in attached.tools]}
            for attached in (*record.attachments, *made)
        ],
        "metadata": record.metadata,
    }


def pictures(record: Message) -> list[Json]:
    """They follow the text, which many programs take to be a message's first part."""
    ids = (output.file_id for output in record.outputs if output.is_picture)
    return [{"type": "image_file", "image_file": {"file_id": id}} for id in ids]


def annotation(citation: Citation, text: str) -> Json:
    # Only deltas have `quote` in the last specification, but older clients read it everywhere.
    quoted = {"quote": citation.quote} if citation.kind == "file_citation" else {}
    return {
        "type": citation.kind,
        "text": text[citation.start : citation.end],
        "start_index": citation.start,
        "end_index": citation.end,
        citation.kind: {"file_id": citation.file_id, **quoted},
    }


def run(record: Run) -> Json:
    options, reason, active = record.options, record.incomplete_reason, record.status in ACTIVE
    last = options.truncation if isinstance(options.truncation, int) else None
    calls = [_function(call) for call in record.pending]
    action = {"type": "submit_tool_outputs", "submit_tool_outputs": {"tool_calls": calls}}
    return {
        **head("thread.run", record),
        "thread_id": record.thread_id,
        "assistant_id": record.assistant_id,
        "status": record.status,
        "required_action": action if record.status == "requires_action" else None,
        "last_error": record.failure and record.failure.model_dump(),
        "incomplete_details": {"reason": reason} if reason else None,
        "started_at": record.started_at,
        "expires_at": record.expires_at if active or record.status == "expired" else None,
        **_ends(record.status, record.ended_at, "completed", "cancelled", "failed"),
        "instructions": record.profile.instructions,
        **_profile(record.profile),
        "tool_resources": _resources(record.resources),
        "tool_choice": _tool_choice(record),
        "parallel_tool_calls": options.parallel_tool_calls,
        "truncation_strategy": {"type": "last_messages" if last else "auto", "last_messages": last},
        "max_prompt_tokens": options.max_prompt_tokens,
        "max_completion_tokens": options.max_completion_tokens,
        "usage": None if active else _usage(record.usage),
        "metadata": record.metadata,
    }


def step(record: Step, with_content: bool = False) -> Json:
    kind = "message_creation" if record.message_id else "tool_calls"
    made = {"message_id": record.message_id} if record.message_id else calls(record, with_content)
    return {
        **head("thread.run.step", record),
        "thread_id": record.thread_id,
        "assistant_id": record.assistant_id,
        "run_id": record.run_id,
        "type": kind,
        "status": record.status,
        "step_details": {"type": kind, kind: made},
        "last_error": _STEP_FAILURE if record.status == "failed" else None,
        **_ends(record.status, record.ended_at, "completed", "cancelled", "failed", "expired"),
        "usage": None if record.status == "in_progress" else _usage(record.usage),
        "metadata": record.metadata,
    }


def calls(record: Step, with_content: bool) -> list[Json]:
    uses = {use.call_id: use for use in record.uses}
    return [
        _use(uses[call.id], call.output, with_content)
        if call.id in uses
        else _function(call, output=call.output)
        for call in record.calls
    ]


def _function(call: ToolCall, **more: object) -> Json:
    function = {"name": call.name, "arguments": call.arguments, **more}
    return {"id": call.id, "type": "function", "function": function}


def _use(use: ToolUse, output: str | None, with_content: bool) -> Json:
    images = (
        {"type": "image", "image": {"file_id": o.file_id}} for o in use.outputs if o.is_picture
    )
    details: Json = {"input": use.input, "outputs": [{"type": "logs", "logs": output}, *images]}
    if use.tool.kind == "file_search":
        results = [
            passage.model_dump(include={"file_id", "file_name", "score"})
            | ({"content": [{"type": "text", "text": passage.text}]} if with_content else {})
            for passage in use.passages
        ]
        details = {"ranking_options": _ranking(use.tool), "results": results}
    return {"id": use.call_id, "type": use.tool.kind, use.tool.kind: details}


def _part(part: Part, citations: tuple[Citation, ...]) -> Json:
    if isinstance(part, Text):
        annotations = [annotation(citation, part.text) for citation in citations]
        return {"type": "text", "text": {"value": part.text, "annotations": annotations}}
    if part.file_id:
        return {"type": "image_file", "image_file": part.model_dump(include={"file_id", "detail"})}
    return {"type": "image_url", "image_url": {"url": part.url, "detail": part.detail}}


def _profile(profile: Profile) -> Json:
    tools: list[Json] = [{"type": "function", "function": t.model_dump()} for t in profile.tools]
    for tool in profile.hosted:
        tools.insert(tool.position, _hosted(tool))
    return {
        "model": profile.model,
        "tools": tools,
        "temperature": 1.0 if profile.temperature is None else profile.temperature,
        "top_p": 1.0 if profile.top_p is None else profile.top_p,
        "reasoning_effort": profile.reasoning_effort,
        "response_format": _format(profile),
    }


def _hosted(tool: HostedTool) -> Json:
    if tool.kind == "code_interpreter":
        return {"type": tool.kind}
    limit = {"max_num_results": tool.max_results} if tool.max_results else {}
    return {"type": tool.kind, tool.kind: {**limit, "ranking_options": _ranking(tool)}}


def _ranking(tool: HostedTool) -> Json:
    return {"ranker": tool.ranker, "score_threshold": tool.least_score}


def _format(profile: Profile) -> Json | str:
    if profile.output:
        return profile.output.response_format()
    return {"type": "text"} if profile.plain_text else "auto"


def _tool_choice(record: Run) -> Json | str:
    forced = record.options.forced_tool
    if any(tool.kind == forced for tool in record.profile.hosted):
        return {"type": forced}
    if forced:
        return {"type": "function", "function": {"name": forced}}
    return record.options.tool_choice


def _resources(resources: Resources | None) -> Json:
    shown = {}
    if resources and resources.file_ids is not None:
        shown["code_interpreter"] = {"file_ids": resources.file_ids}
    if resources and resources.store_ids is not None:
        shown["file_search"] = {"vector_store_ids": resources.store_ids}
    return shown


def _usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.tokens,
    }


def _ends(status: str, time: int | None, *endings: str) -> Json:
    return {f"{ending}_at": time if status == ending else None for ending in endings}


def file(record: File) -> Json:
    return {
        **head("file", record),
        "filename": record.name,
        "bytes": record.size,
        "purpose": record.purpose,
        "status": "processed",
        **({"expires_at": record.expires_at} if record.expires_at else {}),
    }


def store(record: VectorStore, tally: Tally) -> Json:
    expiry = {"anchor": "last_active_at", "days": record.idle_days}
    return {
        **head("vector_store", record),
        "name": record.name,
        "status": "expired" if record.is_expired else _progress(tally),
        "usage_bytes": tally.size,
        "file_counts": _counts(tally),
        **({"expires_after": expiry} if record.idle_days else {}),
        "expires_at": record.expires_at,
        "last_active_at": record.last_active_at,
        "metadata": record.metadata,
    }


def entry(record: Entry) -> Json:
    chunking, problem = record.chunking, record.problem
    sizes = {"max_chunk_size_tokens": chunking.size, "chunk_overlap_tokens": chunking.overlap}
    return {
        **head("vector_store.file", record),
        "vector_store_id": record.store_id,
        "status": record.status,
        "last_error": {"code": "invalid_file", "message": problem} if problem else None,
        "usage_bytes": record.size,
        "chunking_strategy": {"type": "static", "static": sizes},
        "attributes": record.attributes,
    }


def batch(record: Batch, tally: Tally) -> Json:
    return {
        **head("vector_store.files_batch", record),
        "vector_store_id": record.store_id,
        "status": "cancelled" if record.cancelled else _progress(tally),
        "file_counts": _counts(tally),
    }


def result(passage: Passage, attributes: Attributes) -> Json:
    return {
        "file_id": passage.file_id,
        "filename": passage.file_name,
        "score": passage.score,
        "attributes": attributes,
        "content": [{"type": "text", "text": passage.text}],
    }


def whole_page(kind: str, data: list[Json]) -> Json:
    return {"object": kind, "data": data, "has_more": False, "next_page": None}


def _progress(tally: Tally) -> str:
    return "in_progress" if tally.counts["in_progress"] else "completed"


def _counts(tally: Tally) -> Json:
    return {"total": sum(tally.counts.values())} | dict(tally.counts.items())

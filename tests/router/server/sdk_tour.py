"""A client of any SDK version, run as a program against a server on the loopback model."""

import openai

client = openai.OpenAI(max_retries=0)
threads, runs = client.beta.threads, client.beta.threads.runs


def answers(run):
    calls = run.required_action.submit_tool_outputs.tool_calls
    outputs = [{"tool_call_id": call.id, "output": "Seen."} for call in calls]
    return {"thread_id": run.thread_id, "run_id": run.id, "tool_outputs": outputs}


stores = getattr(client, "vector_stores", None) or client.beta.vector_stores
inside = {"vector_store_id": stores.create(name="tour").id}
assert stores.files.upload_and_poll(file=("a.txt", b"A document."), **inside).status == "completed"
batch = stores.file_batches.upload_and_poll(files=[("b.txt", b"Another.")], **inside)
assert batch.file_counts.completed == 1

tools = [{"type": "function", "function": {"name": "look"}}]
start = {
    "assistant_id": client.beta.assistants.create(model="gpt-4", tools=tools).id,
    "thread": {"messages": [{"role": "user", "content": "Look."}]},
}
run = runs.submit_tool_outputs_and_poll(**answers(threads.create_and_run_poll(**start)))
print("polled:", threads.messages.list(run.thread_id).data[0].content[0].text.value)

with threads.create_and_run_stream(**start) as stream:
    (made,) = stream.get_final_run_steps()[0].step_details.tool_calls
    assert (made.function.name, made.function.arguments) == ("look", "{}")
with runs.submit_tool_outputs_stream(**answers(stream.get_final_run())) as stream:
    print("streamed:", "".join(stream.text_deltas))
    assert stream.get_final_run().status == "completed"
print("version:", openai.__version__)

"""Files, vector stores and the two hosted tools, on the real readers, index and sandbox."""

import asyncio
import base64
import io
import re

import openai
import pytest
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from router.server.library import Library
from tests.router.server.serving import LOOK, answers, until
from tests.sandboxes import choose, picture
from threads.hosting import stored
from threads.store import schema
from threads.testing import ScriptedModel, call

SEARCH, CODE = {"type": "file_search"}, {"type": "code_interpreter"}
CONTENT = ["step_details.tool_calls[*].file_search.results[*].content"]
RENT = "The rent is 950 euros a month."


def upload(api, name, data):
    return api.sdk.files.create(file=(name, data), purpose="assistants").id


def pdf(text):
    page = Canvas(buffer := io.BytesIO())
    page.drawString(72, 720, text)
    page.save()
    return buffer.getvalue()


def attach(api, ids, file_id, tool):
    attached = [{"file_id": file_id, "tools": [tool]}]
    api.messages.create(ids["thread_id"], role="user", content="See.", attachments=attached)


def citing(request):
    marker = re.match("【.*?】", request.turns[-1].calls[0].output)[0]
    return f"🏠 It is 950{marker}, or so【7:7†source】."


def test_the_upload_helpers_fill_a_store_and_say_what_could_not_be_read(serve):
    stores = serve().sdk.vector_stores
    inside = {"vector_store_id": stores.create().id}
    lease = stores.files.upload_and_poll(file=("lease.pdf", pdf(RENT)), **inside)
    more = [("pets.txt", b"No dogs."), ("torn.pdf", b"%PDF-1.4 torn")]
    batch = stores.file_batches.upload_and_poll(files=more, **inside)
    assert (batch.status, batch.file_counts.completed, batch.file_counts.failed) == (
        "completed",
        1,
        1,
    )
    (torn,) = stores.file_batches.list_files(batch.id, filter="failed", **inside)
    assert "torn.pdf" in torn.last_error.message
    assert stores.files.content(lease.id, **inside).data[0].text == RENT
    assert stores.search(query="rent", **inside).data[0].filename == "lease.pdf"
    assert stores.retrieve(**inside).file_counts.total == 3


def test_a_search_keeps_to_filters_and_chunk_sizes_and_forgets_deleted_files(serve):
    api = serve()
    stores, store = api.sdk.vector_stores, api.sdk.vector_stores.create().id
    sizes = {"max_chunk_size_tokens": 100, "chunk_overlap_tokens": 0}
    files = [
        {
            "file_id": upload(api, f"{year}.txt", f"{RENT} {year} ".encode() * 30),
            "attributes": {"year": year, "signed": year < 2026},
            "chunking_strategy": {"type": "static", "static": sizes},
        }
        for year in (2024, 2025, 2026)
    ]
    stores.file_batches.poll(
        stores.file_batches.create(store, files=files).id, vector_store_id=store
    )

    def found(**options):
        results = stores.search(store, query=["rent", "euros"], max_num_results=50, **options).data
        assert all(len(result.content[0].text) <= 400 for result in results)
        return {result.attributes["year"] for result in results}

    recent = {"type": "gte", "key": "year", "value": 2025}
    signed = {"type": "eq", "key": "signed", "value": True}
    assert found(filters={"type": "and", "filters": [recent, signed]}) == {2025}
    assert found(filters={"type": "nin", "key": "year", "value": [2025]}) == {2024, 2026}
    assert found(filters=recent | {"value": "2025"}) == set()
    assert found(ranking_options={"score_threshold": 1}) == set()
    api.sdk.files.delete(files[0]["file_id"])
    assert found() == {2025, 2026}


def test_cancelling_a_batch_stops_the_files_that_wait(serve, monkeypatch):
    monkeypatch.setattr(Library, "patrol", lambda self: asyncio.sleep(0))
    api = serve()
    batches, store = api.sdk.vector_stores.file_batches, api.sdk.vector_stores.create().id
    batch = batches.create(store, file_ids=[upload(api, "a.txt", b"Apples.")])
    batch = batches.cancel(batch.id, vector_store_id=store)
    assert (batch.status, batch.file_counts.cancelled) == ("cancelled", 1)


def test_files_and_stores_expire(serve):
    api = serve()
    hour = {"anchor": "created_at", "seconds": 3600}
    file = api.sdk.files.create(file=("a", b"\0\xff"), purpose="user_data", expires_after=hour)
    assert (file.expires_at, file.bytes) == (file.created_at + 3600, 2)
    assert api.sdk.files.content(file.id).content == b"\0\xff"
    store = api.sdk.vector_stores.create(expires_after={"anchor": "last_active_at", "days": 1})

    def age(tx):
        tx.update(schema.files, {"id": file.id}, expires_at=1)
        stored.stores.change(tx, store.id, lambda found: found.but(last_active_at=1))

    asyncio.run(api.database.write(age))
    until(lambda: not api.sdk.files.list().data)
    assert api.sdk.vector_stores.retrieve(store.id).status == "expired"
    with pytest.raises(openai.BadRequestError, match="is expired"):
        api.sdk.vector_stores.search(store.id, query="x")


def test_a_missing_file_is_refused_and_nothing_is_made(serve):
    api = serve()
    resources = {"file_search": {"vector_stores": [{"file_ids": ["file-x"]}]}}
    with pytest.raises(openai.NotFoundError, match="No file found with id 'file-x'"):
        api.assistants.create(model="m", tool_resources=resources)
    assert api.assistants.list().data == api.sdk.vector_stores.list().data == []


def test_an_attachment_is_searched_and_only_real_passages_are_cited(serve):
    api = serve([call("file_search", query="rent")], citing)
    ids, file_id = api.ids(tools=[SEARCH]), upload(api, "lease.pdf", pdf(RENT))
    attach(api, ids, file_id, SEARCH)
    with api.runs.stream(**ids) as stream:
        streamed = [
            note.text
            for e in stream
            if e.event == "thread.message.delta"
            for note in e.data.delta.content[0].text.annotations
        ]
    text = api.messages.list(ids["thread_id"]).data[0].content[0].text
    (note,) = text.annotations
    assert [text.value[note.start_index : note.end_index]] == streamed == ["【0:0†source】"]
    assert (note.file_citation.file_id, note.file_citation.quote) == (file_id, RENT)
    plain, full = (api.steps(stream.current_run, include=each)[0] for each in ([], CONTENT))
    assert plain.step_details.tool_calls[0].file_search.results[0].content is None
    assert full.step_details.tool_calls[0].file_search.results[0].content[0].text == RENT
    (store,) = api.threads.retrieve(ids["thread_id"]).tool_resources.file_search.vector_store_ids
    assert api.sdk.vector_stores.retrieve(store).expires_after.days == 7


def test_passages_are_cut_to_the_models_window(serve):
    api = serve(
        model=ScriptedModel([call("file_search", query="rent")], "So.", context_window=1024)
    )
    store = {"file_ids": [upload(api, "long.txt", f"{RENT} ".encode() * 400)]}
    ids = api.ids(tools=[SEARCH], tool_resources={"file_search": {"vector_stores": [store]}})
    assert api.runs.create_and_poll(**ids).status == "completed"
    assert RENT in api.model.requests[1].turns[-1].calls[0].output


def test_code_reads_its_files_and_a_function_call_beside_it_still_waits(serve):
    api = serve(
        lambda request: [call("code_interpreter", code=code), call("look")], "The sum is 7."
    )
    ids, file_id = api.ids(tools=[CODE, LOOK]), upload(api, "n.csv", b"n\n3\n4\n")
    code = (
        f"assert open('n.csv').read() == open('/mnt/data/{file_id}').read()\n"
        "print(sum(int(n) for n in open('n.csv').read().split()[1:]))"
    )
    attach(api, ids, file_id, CODE)
    with api.runs.stream(**ids) as stream:
        ran = stream.get_final_run_steps()[0].step_details.tool_calls[0].code_interpreter
    assert (ran.input, ran.outputs[0].logs) == (code, "7")
    assert (
        api.runs.submit_tool_outputs_and_poll(**answers(stream.current_run)).status == "completed"
    )
    assert [made.output for made in api.model.requests[1].turns[-1].calls] == ["7", "Seen."]


def test_bad_arguments_go_back_to_the_model_and_hosted_tools_are_bounded(serve):
    api = serve(lambda request: [call("code_interpreter")] if request.profile.tools else "I stop.")
    run = api.runs.create_and_poll(**api.ids(tools=[CODE]))
    assert (run.status, len(api.steps(run))) == ("completed", 13)
    assert 'a string named "code"' in api.model.requests[1].turns[-1].calls[0].output


def test_a_model_that_never_leaves_a_hosted_tool_fails_its_run(serve):
    api = serve(lambda request: [call("code_interpreter")])
    run = api.runs.create_and_poll(**api.ids(tools=[CODE]))
    assert run.last_error.message == "The model kept calling code_interpreter after 12 uses."


def test_an_uploaded_image_reaches_the_model_and_other_files_are_refused(serve):
    api = serve("Black.", "Gone.")
    Image.new("RGB", (2, 2)).save(buffer := io.BytesIO(), "PNG")
    ids, file_id = api.ids(), upload(api, "picture", buffer.getvalue())

    def show(file_id):
        content = [{"type": "image_file", "image_file": {"file_id": file_id}}]
        return api.messages.create(ids["thread_id"], role="user", content=content)

    assert show(file_id).content[0].image_file.file_id == file_id
    api.runs.create_and_poll(**ids)
    url = f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    assert api.model.requests[0].turns[-1].content[0].url == url
    with pytest.raises(openai.BadRequestError, match="not a PNG"):
        show(upload(api, "a.png", b"Words."))
    api.sdk.files.delete(file_id)
    assert api.runs.create_and_poll(**ids).status == "completed"


def test_files_that_code_makes_come_back_as_the_protocol_says_and_stay_on_the_thread(
    serve, monkeypatch
):
    choose("bubblewrap", monkeypatch)
    turn = (
        "from PIL import Image\nImage.open('a.png').rotate(90, expand=True).save('b c.png')\n"
        "print(len(open('odd.bin', 'rb').read()), file=open('n.txt', 'w'))"
    )
    said = "See [it](sandbox:/mnt/data/b%20c.png), /mnt/data/n.txt.bak and /mnt/data/n.txt."
    again = call("code_interpreter", code="print(open('n.txt').read().strip())")
    api = serve(call("code_interpreter", code=turn), said, again, "Still /mnt/data/n.txt")
    ids = api.ids(tools=[CODE])
    attach(api, ids, upload(api, "a.png", picture(4, 2)), CODE)
    attach(api, ids, upload(api, "odd.bin", b"\0\1\2"), CODE)
    with api.runs.stream(**ids) as stream:
        (streamed,) = stream.get_final_messages()
        ran = stream.get_final_run_steps()[0].step_details.tool_calls[0].code_interpreter

    for message in (streamed, api.messages.list(ids["thread_id"]).data[0]):
        text, image = message.content
        paths = {each.text: each.file_path.file_id for each in text.text.annotations}
        assert list(paths) == ["sandbox:/mnt/data/b%20c.png", "/mnt/data/n.txt"]
        picture_id, text_id = paths.values()
        assert image.image_file.file_id == ran.outputs[1].image.file_id == picture_id
    assert [each.file_id for each in message.attachments] == [picture_id, text_id]
    assert Image.open(io.BytesIO(api.sdk.files.content(picture_id).content)).size == (2, 4)
    file = api.sdk.files.retrieve(text_id)
    assert (file.filename, file.purpose) == ("/mnt/data/n.txt", "assistants_output")

    api.sdk.files.delete(picture_id)
    assert api.runs.create_and_poll(**ids).status == "completed"
    assert api.model.requests[-1].turns[-1].calls[0].output == "3"
    (later,) = (last := api.messages.list(ids["thread_id"]).data[0]).content
    assert (later.text.annotations[0].file_path.file_id, last.attachments) == (text_id, [])

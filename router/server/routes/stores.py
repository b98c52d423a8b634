"""Vector stores, their files and their batches."""

from router.server import views
from router.server.calls import Call, Query, Routes
from router.server.file_bodies import EntryChange, NewBatch, NewEntry, NewStore, Search, StoreChange
from router.server.views import Json
from threads.hosting import files, stored
from threads.hosting.records import Batch, Entry, VectorStore
from threads.records import new_id
from threads.store.rows import Transaction

ENTRY = "/vector_stores/{store_id}/files/{id}"

routes = Routes()
routes.deletes("/vector_stores/{id}", stored.stores, "vector_store.deleted", files.delete_store)
routes.gets(ENTRY, stored.entries, views.entry)
routes.deletes(ENTRY, stored.entries, "vector_store.file.deleted")


@routes.on("GET", "/vector_stores")
async def list_stores(call: Call) -> Json:
    paging = call.query(Query).paging
    return await call.read(
        lambda tx: views.listing(stored.stores.page(tx, paging), lambda store: _store(tx, store))
    )


@routes.on("POST", "/vector_stores")
async def create_store(call: Call) -> Json:
    store, entries = (await call.body(NewStore)).records()
    await call.write(lambda tx: files.add_store(tx, store, entries))
    return await get_store(call, store.id)


@routes.on("GET", "/vector_stores/{id}")
async def get_store(call: Call, id: str) -> Json:
    return await call.read(lambda tx: _store(tx, stored.stores.get(tx, id)))


@routes.on("POST", "/vector_stores/{id}")
async def change_store(call: Call, id: str) -> Json:
    body = await call.body(StoreChange)
    return await call.write(lambda tx: _store(tx, stored.stores.change(tx, id, body.applied)))


@routes.on("POST", "/vector_stores/{id}/search")
async def search_store(call: Call, id: str) -> Json:
    body = await call.body(Search)
    queries = [body.query] if isinstance(body.query, str) else body.query
    entries = await call.write(lambda tx: files.searchable(tx, id))
    admitted = {e.id: e for e in entries if not body.filters or body.filters.admits(e.attributes)}
    passages = await call.api.library.search(
        queries, list(admitted.values()), body.max_num_results, body.ranking_options.score_threshold
    )
    data = [views.result(found, admitted[found.file_id].attributes) for found in passages]
    page = views.whole_page("vector_store.search_results.page", data)
    return {**page, "search_query": queries}


@routes.on("GET", "/vector_stores/{store_id}/files")
async def list_entries(call: Call, store_id: str, batch_id: str | None = None) -> Json:
    query = call.query(Query)
    only = {"status": query.filter, "batch_id": batch_id}
    page = await call.read(
        lambda tx: stored.entries.page(tx, query.paging, only, store_id=store_id)
    )
    return views.listing(page, views.entry)


@routes.on("POST", "/vector_stores/{store_id}/files")
async def create_entry(call: Call, store_id: str) -> Json:
    entry = (await call.body(NewEntry)).entry(store_id)
    await call.write(lambda tx: files.enter(tx, store_id, [entry]))
    return views.entry(entry)


@routes.on("POST", ENTRY)
async def change_entry(call: Call, store_id: str, id: str) -> Json:
    body = await call.body(EntryChange)

    def change(entry: Entry) -> Entry:
        return entry.but(attributes=body.attributes or {}) if body.given("attributes") else entry

    changed = await call.write(lambda tx: stored.entries.change(tx, id, change, store_id=store_id))
    return views.entry(changed)


@routes.on("GET", "/vector_stores/{store_id}/files/{id}/content")
async def read_entry(call: Call, store_id: str, id: str) -> Json:
    await call.read(lambda tx: stored.entries.get(tx, id, store_id=store_id))
    text = await call.read(lambda tx: files.text(tx, id))
    data = [{"type": "text", "text": text}] if text else []
    return views.whole_page("vector_store.file_content.page", data)


@routes.on("POST", "/vector_stores/{store_id}/file_batches")
async def create_batch(call: Call, store_id: str) -> Json:
    entries = (await call.body(NewBatch)).entries(store_id)
    batch = Batch(id=new_id("vsfb"), store_id=store_id)
    await call.write(lambda tx: files.add_batch(tx, batch, entries))
    return await get_batch(call, store_id, batch.id)


@routes.on("GET", "/vector_stores/{store_id}/file_batches/{id}")
async def get_batch(call: Call, store_id: str, id: str) -> Json:
    return await call.read(lambda tx: _batch(tx, stored.batches.get(tx, id, store_id=store_id)))


@routes.on("GET", "/vector_stores/{store_id}/file_batches/{id}/files")
async def list_batch_entries(call: Call, store_id: str, id: str) -> Json:
    await get_batch(call, store_id, id)
    return await list_entries(call, store_id, id)


@routes.on("POST", "/vector_stores/{store_id}/file_batches/{id}/cancel")
async def cancel_batch(call: Call, store_id: str, id: str) -> Json:
    return await call.write(lambda tx: _batch(tx, files.cancel_batch(tx, store_id, id)))


def _store(tx: Transaction, store: VectorStore) -> Json:
    return views.store(store, files.tally(tx, store_id=store.id))


def _batch(tx: Transaction, batch: Batch) -> Json:
    return views.batch(batch, files.tally(tx, store_id=batch.store_id, batch_id=batch.id))

"""What a client may do to assistants and threads. Each function is one transaction's work.

A case's threads are the case's alone: clients may read them, and nothing more.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

from threads.engine import lifecycle
from threads.errors import ConflictError, InputError, NotFoundError
from threads.hosting import files, stored
from threads.hosting.records import Entry, Supply, VectorStore
from threads.hosting.stored import Collection, R
from threads.records import Assistant, Image, Message, Resources, Thread, new_id
from threads.store import rows, schema
from threads.store.rows import Transaction

MAX_CODE_FILES = 20
ATTACHED_DAYS = 7
PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def add_assistant(tx: Transaction, assistant: Assistant, supply: Supply) -> None:
    files.supply(tx, supply)
    rows.save_assistant(tx, assistant)


def change_assistant(
    tx: Transaction, id: str, change: Callable[[Assistant], Assistant], supply: Supply
) -> Assistant:
    changed = change(stored.assistants.get(tx, id, lock=True))
    add_assistant(tx, changed, supply)
    return changed


def claim(tx: Transaction, thread_id: str) -> Thread:
    """Lock a thread that a client may change."""
    thread = stored.threads.get(tx, thread_id, lock=True)
    if thread.case_id:
        raise ConflictError(
            f"Thread {thread_id} belongs to the case {thread.case_id}, so it can only be read."
        )
    return thread


def open_thread(
    tx: Transaction, thread: Thread, supply: Supply, messages: Sequence[Message]
) -> Thread:
    files.supply(tx, supply)
    rows.add_thread(tx, thread)
    add_messages(tx, thread.id, messages)
    return stored.threads.get(tx, thread.id)


def change_thread(
    tx: Transaction, id: str, change: Callable[[Thread], Thread], supply: Supply
) -> Thread:
    claim(tx, id)
    files.supply(tx, supply)
    return stored.threads.change(tx, id, change)


def post(tx: Transaction, message: Message) -> None:
    claim(tx, message.thread_id)
    lifecycle.post(tx, [message])
    _take_files(tx, message)


def change(
    tx: Transaction, collection: Collection[R], thread_id: str, id: str, change: Callable[[R], R]
) -> R:
    """Change one of a thread's messages or runs."""
    claim(tx, thread_id)
    return collection.change(tx, id, change, thread_id=thread_id)


def delete_message(tx: Transaction, id: str, thread_id: str) -> None:
    claim(tx, thread_id)
    stored.messages.remove(tx, id, thread_id=thread_id)


def delete_thread(tx: Transaction, id: str) -> None:
    """Any active run goes with it, and its driver then halts."""
    with suppress(NotFoundError):
        claim(tx, id)
        # Whoever is storing a reply holds its run's row, and must finish first.
        tx.find(schema.runs, thread_id=id, lock=True)
        rows.delete_thread(tx, id)


def add_messages(tx: Transaction, thread_id: str, messages: Sequence[Message]) -> None:
    """For a thread that is new, or whose run starts in this transaction."""
    claim(tx, thread_id)
    rows.add_messages(tx, list(messages))
    for message in messages:
        _take_files(tx, message)


def _take_files(tx: Transaction, message: Message) -> None:
    """Check a message's pictures, and give its attachments to the thread's tools."""
    for part in message.content:
        if isinstance(part, Image) and part.file_id:
            file = stored.files.get(tx, part.file_id)
            if file.media_type not in PICTURES:
                raise InputError(f"The file {file.id} is not a PNG, JPEG, GIF or WebP image.")
    if not message.attachments:
        return
    resources = stored.threads.get(tx, message.thread_id).resources or Resources()
    for attachment in message.attachments:
        stored.files.get(tx, attachment.file_id)
        if "code_interpreter" in attachment.tools:
            resources = _for_code(resources, attachment.file_id)
        if "file_search" in attachment.tools:
            resources = _for_search(tx, resources, attachment.file_id, message.id)
    stored.threads.change(tx, message.thread_id, lambda thread: thread.but(resources=resources))


def _for_code(resources: Resources, file_id: str) -> Resources:
    file_ids = tuple(dict.fromkeys((*(resources.file_ids or ()), file_id)))
    if len(file_ids) > MAX_CODE_FILES:
        raise InputError(f"A thread gives at most {MAX_CODE_FILES} files to code_interpreter.")
    return resources.but(file_ids=file_ids)


def _for_search(tx: Transaction, resources: Resources, file_id: str, key: str) -> Resources:
    found = (store for id in resources.store_ids or () for store in stored.stores.find(tx, id=id))
    fresh = VectorStore(id=new_id("vs", key), idle_days=ATTACHED_DAYS)
    store = next((store for store in found if not store.is_expired), fresh)
    files.add_store(tx, store, [Entry(id=file_id, store_id=store.id)])
    return resources.but(store_ids=(store.id,))

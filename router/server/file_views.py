"""Files, vector stores and batches as the Assistants API shows them."""

from router.server.views import Json, head
from threads.hosting.records import Attributes, Batch, Entry, File, Tally, VectorStore
from threads.records import Passage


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

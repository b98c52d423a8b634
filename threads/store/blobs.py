"""Files and long texts, kept once a case however many threads hold them."""

import hashlib

from threads.store.schema import blobs
from threads.store.transaction import Transaction


def put(tx: Transaction, case_id: str, *contents: bytes) -> list[str]:
    digests = [hashlib.sha256(data).hexdigest() for data in contents]
    pairs = zip(digests, contents, strict=True)
    tx.insert(blobs, *({"case_id": case_id, "digest": d, "data": data} for d, data in pairs))
    return digests


def get(tx: Transaction, case_id: str, digest: str) -> bytes:
    return bytes(tx.find(blobs, case_id=case_id, digest=digest)[0]["data"])

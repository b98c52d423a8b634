"""Finds passages by their words and, where embeddings are installed, by their meaning.

The index lives in memory, so a deleted case leaves nothing of itself on disk.
"""

import functools
import hashlib
import heapq
import itertools
import math
import re
import sqlite3
import threading
import unicodedata
import weakref
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from analysts.documents import embeddings
from analysts.documents.model import Document
from threads.errors import InputError
from threads.records import Value, encodable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MAX_CHARACTERS = 50_000_000
MAX_EMBEDDED = 2_000
"""A search over more passages than this goes by words alone: embedding them takes minutes."""
_MAX_TERMS = 64
_RELATED = 0.25
"""The least similarity at which a passage that shares no word with the query is a hit."""
_TERM = re.compile(r"\d+(?:[.,/-]\d+)+|[^\W_]+")
_SPACE = re.compile(r"\s")
# In a short document these are as rare as any word, so rarity alone does not discount them.
_FILLERS = re.compile(
    "an?|and|are|as|at|be|by|can|did|do|does|for|from|how|i|in|is|it|of|on|or|s|that|the|this|to|"
    "was|were|what|when|where|which|who|why|with"
)
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


class Hit(Value):
    document: str
    page: int
    text: str
    score: float
    """From 0 to 1."""


class _Passage(NamedTuple):
    row: int
    page: int
    text: str


class Index:
    """Keeps the most recently searched documents by content. Threads may share it."""

    def __init__(self, max_characters: int = MAX_CHARACTERS) -> None:
        self._max_characters = max_characters
        self._characters = 0
        self._passages: OrderedDict[str, list[_Passage]] = OrderedDict()
        self._rows = itertools.count(1)
        self._lock = threading.Lock()
        self._words = sqlite3.connect(":memory:", check_same_thread=False)
        self._words.executescript(
            "PRAGMA temp_store = MEMORY; CREATE VIRTUAL TABLE words USING "
            "fts5(text, content='', tokenize='porter unicode61 remove_diacritics 2')"
        )
        weakref.finalize(self, self._words.close)

    def __len__(self) -> int:
        """How many documents are indexed."""
        return len(self._passages)

    def search(
        self,
        query: str,
        documents: Sequence[Document],
        *,
        limit: int = 6,
        chunk_size: int = 800,
        overlap: int = 150,
        by_meaning: bool = True,
    ) -> list[Hit]:
        """The best passages of `documents`, best first. Sizes are in characters. This blocks."""
        if chunk_size < 1 or not 0 <= overlap <= chunk_size // 2:
            raise InputError("The chunk size must be positive, and the overlap at most half of it.")
        if sum(len(page.text) for each in documents for page in each.pages) > self._max_characters:
            raise InputError(
                f"One search covers at most {self._max_characters:,} characters. "
                "Search fewer documents."
            )
        terms = _terms(query)
        with self._lock, self._words:
            indexed = [(each.name, self._add(each, chunk_size, overlap)) for each in documents]
            passages = [(name, passage) for name, found in indexed for passage in found]
            by_words = self._match(terms, {passage.row for _, passage in passages})
            self._evict(keep=len(documents))
        scores = [by_words.get(passage.row, 0.0) for _, passage in passages]
        if by_meaning and terms and 0 < len(passages) <= MAX_EMBEDDED and embeddings.available():
            scores = _with_meaning(query, [passage.text for _, passage in passages], scores)
        best = heapq.nlargest(limit, zip(scores, passages, strict=True), key=lambda pair: pair[0])
        return [
            Hit(document=name, page=passage.page, text=passage.text, score=min(score, 1.0))
            for score, (name, passage) in best
            if score > 0
        ]

    def _add(self, document: Document, size: int, overlap: int) -> list[_Passage]:
        # By the text, not the file: the same scan reads differently with and without OCR.
        content = repr((size, overlap, [(page.number, page.text) for page in document.pages]))
        key = hashlib.sha256(content.encode()).hexdigest()
        if key not in self._passages:
            passages = [
                _Passage(next(self._rows), page.number, text)
                for page in document.pages
                for text in _chunks(page.text, size, overlap)
            ]
            self._write("INSERT INTO words (rowid, text) VALUES (?, ?)", passages)
            self._passages[key] = passages
            self._characters += _length(passages)
        self._passages.move_to_end(key)
        return self._passages[key]

    def _evict(self, keep: int) -> None:
        while self._characters > self._max_characters and len(self._passages) > keep:
            _, passages = self._passages.popitem(last=False)
            self._write("INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)", passages)
            self._characters -= _length(passages)

    def _write(self, statement: str, passages: list[_Passage]) -> None:
        self._words.executemany(statement, ((row, _searchable(text)) for row, _, text in passages))

    def _match(self, terms: list[str], rows: set[int]) -> dict[int, float]:
        """BM25 as a share of the best possible, with a term's rarity taken among `rows` alone.

        FTS5 would count every case's documents, so each term is ranked and weighed by itself.
        """
        scores: dict[int, float] = {}
        possible = 0.0
        for term in terms:
            found = self._words.execute("SELECT rowid, rank FROM words(?)", (f'"{term}"',))
            ranks = {row: -rank for row, rank in found if row in rows}
            rarity = math.log(1 + (len(rows) - len(ranks) + 0.5) / (max(len(ranks), 1) + 0.5))
            possible += rarity
            best = max(ranks.values(), default=1.0)
            for row, rank in ranks.items():
                scores[row] = scores.get(row, 0.0) + rarity * rank / best
        return {row: score / possible for row, score in scores.items()}


@functools.cache
def shared_index() -> Index:
    """The index that all the cases of this process use."""
    return Index()


def _length(passages: list[_Passage]) -> int:
    return sum(len(passage.text) for passage in passages)


def _terms(query: str) -> list[str]:
    words = list(dict.fromkeys(_TERM.findall(_searchable(query).lower())))
    return ([word for word in words if not _FILLERS.fullmatch(word)] or words)[:_MAX_TERMS]


def _searchable(text: str) -> str:
    """Opens ligatures, and parts the characters of scripts that have no spaces between words."""
    plain = unicodedata.normalize("NFKC", encodable(text))
    return _UNSPACED.sub(r" \g<0> ", plain)


def _chunks(text: str, size: int, overlap: int) -> Iterator[str]:
    """Overlapping slices of `text` that start and end between words where there are any."""
    start = 0
    while start + size < len(text):
        end = _boundary(text, start + size * 3 // 4, start + size)
        if chunk := text[start:end].strip():
            yield chunk
        gap = _SPACE.search(text, end - overlap - 1, end)
        start = max(gap.end() if gap else end - overlap, start + 1)
    if chunk := text[start:].strip():
        yield chunk


def _boundary(text: str, low: int, high: int) -> int:
    """The last end of a line in this range, or else of a word, or else the range's own end."""
    return text.rfind("\n", low, high) + 1 or text.rfind(" ", low, high) + 1 or high


def _with_meaning(query: str, texts: list[str], by_words: list[float]) -> list[float]:
    asked = embeddings.embed([query[:2000]])[0]
    similarities = (max(float(_vector(text) @ asked), 0.0) for text in texts)
    return [
        (words + similarity) / 2 if words or similarity >= _RELATED else 0.0
        for words, similarity in zip(by_words, similarities, strict=True)
    ]


@functools.lru_cache(maxsize=10 * MAX_EMBEDDED)
def _vector(text: str) -> "NDArray[np.float32]":
    return embeddings.embed([text]).ravel()

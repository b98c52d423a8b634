"""From pages to records: code splits and reads, arithmetic confirms, a model settles the rest."""

from analysts.records.earlier import Earlier
from analysts.records.reading import in_page_order, read, unsorted
from analysts.records.settling import Settled, choose_kinds, settle
from analysts.records.splitting import Section, pages_of, split

__all__ = [
    "Earlier",
    "Section",
    "Settled",
    "choose_kinds",
    "in_page_order",
    "pages_of",
    "read",
    "settle",
    "split",
    "unsorted",
]

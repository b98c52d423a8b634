"""Files in, numbered pages of text out: what a person sees on the page, and nothing else."""

from analysts.documents.files import read_paths
from analysts.documents.formats import read_bytes, read_text
from analysts.documents.model import Box, Document, Page
from analysts.documents.views import locate, page_image

__all__ = [
    "Box",
    "Document",
    "Page",
    "locate",
    "page_image",
    "read_bytes",
    "read_paths",
    "read_text",
]

"""A reader for each file format: bytes in, pages of text out."""

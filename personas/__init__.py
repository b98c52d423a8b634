"""Markdown in, validated teams out."""

"""Vendors with APIs of their own, all through pydantic-ai's direct calls."""

"""The JSON API for cases under `/api`. Each route parses, calls the library and renders."""

from router.api.app import CasesApi

__all__ = ["CasesApi"]

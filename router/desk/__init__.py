"""The review desk: pages in which people start, follow, correct and sign off cases."""

from router.desk.app import Desk

__all__ = ["Desk"]

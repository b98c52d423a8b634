"""Values that a model cites and code verifies, and the figures and checks computed from them."""

from analysts.findings.assessment import assess
from analysts.findings.corrections import addresses, pinned
from analysts.findings.extraction import Ask, extract, reserved_tokens
from analysts.findings.model import (
    Assessment,
    Check,
    Correction,
    Figure,
    Finding,
    Place,
    Record,
    Waiver,
)
from analysts.findings.summary import contradictions, describe, grounds

__all__ = [
    "Ask",
    "Assessment",
    "Check",
    "Correction",
    "Figure",
    "Finding",
    "Place",
    "Record",
    "Waiver",
    "addresses",
    "assess",
    "contradictions",
    "describe",
    "extract",
    "grounds",
    "pinned",
    "reserved_tokens",
]

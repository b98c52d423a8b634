"""Markdown in, validated teams out: the persona format, its loader, and the bundled teams."""

from personas.errors import PersonaError
from personas.scaffold import new_team
from personas.team import bundled_teams

__all__ = ["PersonaError", "bundled_teams", "new_team"]

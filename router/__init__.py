"""Many assistants on one case."""

"""One assistant at work: the `requires_action` loop, tools, documents and findings."""

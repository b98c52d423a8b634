"""Models behind one small interface: Responses, Chat Completions, embedded and scripted."""

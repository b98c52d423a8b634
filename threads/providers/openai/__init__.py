"""Servers that speak OpenAI's protocols, Responses or Chat Completions, through its SDK."""

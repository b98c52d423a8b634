"""What OpenAI used to host: assistants, threads and runs, the engine that runs them, the store."""

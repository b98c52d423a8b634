"""Takes a run from stop to stop: `engine` asks the model, and `lifecycle` stores the reply."""

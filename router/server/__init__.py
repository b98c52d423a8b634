"""The Assistants API over the store and the engine, with room beside it for the review desk."""

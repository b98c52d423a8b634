"""What only the Assistants server needs: clients' edits and files, and runs in the background."""

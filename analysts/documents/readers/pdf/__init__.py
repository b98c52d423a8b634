"""PDF files: their text layer, their form fields, and what is refused unread."""

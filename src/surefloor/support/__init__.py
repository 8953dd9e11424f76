"""Files, text and threads."""

"""A study folder: its settings and sheets, read and checked."""

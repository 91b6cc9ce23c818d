"""Readers and writers. They know nothing of studies or outcomes."""

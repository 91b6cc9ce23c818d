"""Nested validation, its metrics, and the frozen model."""

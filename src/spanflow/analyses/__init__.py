"""Analyses that see the outcome but make no risk score: discovery, group comparisons, adjusted models."""

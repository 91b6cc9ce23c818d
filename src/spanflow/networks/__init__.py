"""Marker networks that differ with outcome, and the pathways behind them."""

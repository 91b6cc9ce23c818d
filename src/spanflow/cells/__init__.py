"""From measured cells to cells that are ready for features: filters, normalization and domains."""

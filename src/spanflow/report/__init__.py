"""The HTML report. It only reads results."""

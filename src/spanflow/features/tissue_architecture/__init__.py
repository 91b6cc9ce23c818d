"""The measures of the architecture family. Each takes one core's cells, and none sees an outcome."""

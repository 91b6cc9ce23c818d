"""The parts of the report's architecture section."""

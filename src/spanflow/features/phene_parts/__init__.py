"""The parts of the phenes family: regions, measures and names."""

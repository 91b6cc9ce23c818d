"""Everything that looks at an outcome to make a risk score."""

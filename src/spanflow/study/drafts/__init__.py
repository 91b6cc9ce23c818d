"""Drafting a study's config and sheets from the files in its folder. Guesses are made here and nowhere else."""

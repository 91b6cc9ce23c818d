"""A module for each tool's cell tables. `base.py` says what each provides."""

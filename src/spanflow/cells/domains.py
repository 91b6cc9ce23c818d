"""SpAn's three spatial domains."""

DOMAINS = ("epithelial", "stromal", "epithelial_stromal")

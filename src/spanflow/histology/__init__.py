"""Brightfield slides: serial IHC sections and H&E."""

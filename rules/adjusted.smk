# Rules for adjusted.

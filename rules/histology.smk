# Rules for histology.

# Rules for phenes.

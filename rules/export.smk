# Rules for export.

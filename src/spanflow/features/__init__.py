"""Feature families: each turns a cohort's cells into a table with a row a patient, blind to outcome."""

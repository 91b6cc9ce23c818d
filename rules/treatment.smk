# Rules for treatment.

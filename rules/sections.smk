# Rules for sections.

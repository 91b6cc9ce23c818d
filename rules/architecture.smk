# Rules for architecture.

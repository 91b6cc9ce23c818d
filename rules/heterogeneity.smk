# Rules for heterogeneity.

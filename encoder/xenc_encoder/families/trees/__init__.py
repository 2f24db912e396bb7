"""Tree ensembles as arrays, and their terms in each encoding."""

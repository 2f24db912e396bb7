"""Linear models as arrays, and their terms in each encoding."""

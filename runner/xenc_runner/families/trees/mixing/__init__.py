"""Scoring a row mixed with a whole table. The kernel is compiled when it is first needed."""

"""Scoring a row mixed with a whole table. Each kernel is compiled when it is first needed."""

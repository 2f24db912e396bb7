"""Checks a certified audit. Like the rest of the checker, it derives everything for itself.

- `pairs` lays the two models, or two copies of one, over joint features.
- `differences` repeats the construction of the ensemble that bounds a change of score.
- `steps` checks a tree of boxes, and `record` that the trees cover what the record states.
"""

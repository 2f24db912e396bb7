"""Folds a pipeline's steps into its model, which then speaks of the raw columns.

xenc runs the fitted steps themselves on chosen values, and does not repeat their arithmetic:

1. `tracing` finds the one raw column behind each of the model's columns.
2. `raw` decides whether a raw column holds labels or numbers. The model's cuts go backward through
   the steps, by bisection, and divide a numeric one into cells.
3. `folding` sends one value from each cell, and each label, forward through the steps. The
   answers are the table that restates the model.
"""

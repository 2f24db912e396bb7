"""Properties of a whole model, which need no row.

- `policy` decides `then`, on the model's own problem.
- `pair` lays two models, or two copies of one, over joint features, and `comparison` decides the
  other properties there: it turns each into `obligations`, which `branching` proves or refutes.
- `difference` is the ensemble that bounds a change of score, for any back end to search.
- `auditor` makes the record, and `exporting` the solver files.
"""
